import { setTimeout as sleep } from 'node:timers/promises';
import { createPool } from 'generic-pool';
import { watchPool } from '../../src/index.ts';

/** A seen pool of one connection. `hold()` takes it, and gives the function that frees it. */
export function poolOfOne() {
  const pool = createPool({ create: async () => ({}), destroy: async () => {} }, { max: 1 });
  watchPool(pool, { name: 'db' });
  return {
    query: (note = () => {}) => pool.use(() => sleep(15, note())),
    async hold() {
      const connection = await pool.acquire();
      return () => pool.release(connection);
    },
  };
}
