import { connectionPool, spin } from '../support/work.mjs';

/** `handler()` makes the function that does one request's work. */
export const WORKLOADS = {
  cpu: { title: 'CPU work', handler: () => () => spin(2) },
  pool: {
    title: 'Pool work',
    handler() {
      const query = connectionPool(10);
      return () => query(20);
    },
  },
  // The pool and the event loop run out at about the same rate.
  mixed: {
    title: 'Mixed work',
    handler() {
      const query = connectionPool(16);
      let count = 0;
      return async () => {
        spin(0.5);
        await query(10 + ((count++ * 17) % 41));
        spin(1.5);
      };
    },
  },
};
