// Taken once, so that an app's fake timers do not stop the agent, and to skip the global's getter.

/** zone.js counts each timer toward the zone that set it, and Angular renders a page only when none is left. */
function unpatched<Name extends 'setTimeout' | 'clearTimeout' | 'setImmediate'>(name: Name): (typeof globalThis)[Name] {
  const timers = process.getBuiltinModule('node:timers');
  const original = (owner: object): unknown => Reflect.get(owner, `__zone_symbol__${name}`);
  return (original(timers) ?? original(globalThis) ?? globalThis[name]) as (typeof globalThis)[Name];
}

export const setTimeout = unpatched('setTimeout');
export const clearTimeout = unpatched('clearTimeout');
export const setImmediate = unpatched('setImmediate');
