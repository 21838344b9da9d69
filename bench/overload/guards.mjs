// What a Node service would use in Spillway's place. Each samples far faster than by default where it
// can, never refuses a critical request, and refuses the others before any work, as cheaply as Fastify allows.
// `settings` holds the winner of `node bench/overload.mjs --tune` among `candidates`, for each workload.

const isCritical = (request) => request.url === '/critical';

function refuseWhen(app, isBusy) {
  app.addHook('onRequest', (request, reply, next) => {
    if (!isCritical(request) && isBusy()) reply.code(503).send();
    else next();
  });
}

export const GUARDS = {
  'under-pressure': {
    unit: 'ms of lag',
    candidates: [1, 3, 10, 30],
    settings: { cpu: 30, pool: 1, mixed: 1 },
    async install(app, maxEventLoopDelay) {
      await app.register(import('@fastify/under-pressure'), {
        maxEventLoopDelay,
        sampleInterval: 25,
        pressureHandler: (request, reply) => (isCritical(request) ? undefined : (reply.code(503), '')),
      });
    },
  },
  'overload-protection': {
    unit: 'ms of lag',
    candidates: [2, 5, 10, 42],
    settings: { cpu: 5, pool: 2, mixed: 2 },
    async install(app, maxEventLoopDelay) {
      const { default: protect } = await import('overload-protection');
      const protection = protect('http', { maxEventLoopDelay });
      refuseWhen(app, () => protection.overload);
    },
  },
  'toobusy-js': {
    unit: 'ms of lag',
    // It accepts nothing under 10.
    candidates: [10, 20, 70],
    settings: { cpu: 10, pool: 10, mixed: 20 },
    async install(app, maxLagMs) {
      const { default: tooBusy } = await import('toobusy-js');
      tooBusy.interval(16);
      tooBusy.maxLag(maxLagMs);
      refuseWhen(app, tooBusy);
    },
  },
  'fixed limit': {
    unit: 'at once',
    candidates: [1, 12, 16, 24, 32],
    settings: { cpu: 32, pool: 12, mixed: 16 },
    install(app, limit) {
      let inFlight = 0;
      refuseWhen(app, () => inFlight >= limit);
      // Counted around the handler, since its work goes on after a client has left.
      app.addHook('onRoute', (route) => {
        const { handler } = route;
        route.handler = (request, reply) => {
          inFlight++;
          return handler(request, reply).finally(() => inFlight--);
        };
      });
    },
  },
};
