/** Set in the options of a node:http request that the agent makes itself, so that it never waits behind the app's. */
export const OWN_CALL = Symbol('spillway.ownCall');
