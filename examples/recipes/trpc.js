// tRPC: a request's class follows from the procedures that it calls.
import { initTRPC } from '@trpc/server';
import { createHTTPHandler } from '@trpc/server/adapters/standalone';
import { admit } from 'spillway';
import { listen } from './listen.js';
import { work } from './work.js';

const { router, procedure } = initTRPC.create();
const appRouter = router({
  products: procedure.query(work),
  salesReport: procedure.query(work),
  checkout: procedure.mutation(work),
  saveDraft: procedure.mutation(work),
});

const handle = createHTTPHandler({ router: appRouter, basePath: '/trpc/', maxBatchSize: 10 });

/** A batch, such as /trpc/saveDraft,checkout?batch=1, has the class of its most important call. */
function priorityOf(url) {
  const paths = url.split('?')[0].slice('/trpc/'.length).split(/,|%2C/i);
  if (paths.includes('checkout')) return 'critical';
  return paths.every((path) => path === 'salesReport') ? 'low' : 'normal';
}

// In front of tRPC, since a streamed batch has status 200 whatever a middleware or createContext throws.
listen(async (request, response) => {
  try {
    await admit({ priority: priorityOf(request.url) });
  } catch ({ message, status, headers }) {
    // Every link reads this as an error of each call. With a transformer, serialize it too.
    const error = { message, code: -32603, data: { code: 'SERVICE_UNAVAILABLE', httpStatus: status } };
    return response
      .writeHead(status, { ...headers, 'content-type': 'application/json' })
      .end(JSON.stringify({ error }));
  }
  handle(request, response);
});
