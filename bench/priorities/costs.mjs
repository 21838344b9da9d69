export const POOL_SIZE = 10;

/** How long each piece of work holds the loop or a connection, and how many can at once. */
export const COSTS = {
  loop: { requestMs: 5, jobMs: 10, size: 1 },
  pool: { requestMs: 30, jobMs: 50, size: POOL_SIZE },
};
