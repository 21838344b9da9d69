const { HTTP, NOT_IN_HTTP, queries, release } = require('./http.cjs');

const driver = (kind, lacks, create) => ({
  ...HTTP,
  name: `undici ${kind}`,
  module: 'undici',
  packages: ['undici'],
  // Its timeouts begin once a request has a connection.
  lacks: [...NOT_IN_HTTP, 'timeouts', ...lacks],
  open(undici, { url, size }) {
    const { origin } = new URL(url);
    const dispatcher = create(undici, origin, { connections: size });
    const request = (method, path, callback) => dispatcher.request({ origin, method, path }, callback);
    return {
      ...queries((path) => request('PUT', path).then(async ({ statusCode, body }) => [statusCode, await body.text()])),
      async hold() {
        const { headers, body } = await request('GET', '/hold');
        body.on('error', () => {}).resume();
        return { release: () => release(url, headers), discard: () => body.destroy() };
      },
      end: () => dispatcher.close(),
      waiting: () => dispatcher.stats.queued,
      callbackQuery: (callback) => request('GET', '/', (error, { body }) => body?.resume() && callback(error)),
      // `request` reports an abort only once it has a connection.
      abortable() {
        const controller = new AbortController();
        const result = undici.fetch(url, { dispatcher, signal: controller.signal });
        return { result, abort: () => controller.abort() };
      },
    };
  },
});

module.exports = [
  driver('Pool', [], ({ Pool }, origin, options) => new Pool(origin, options)),
  driver('Agent', ['counter'], ({ Agent }, _origin, options) => new Agent(options)),
];
