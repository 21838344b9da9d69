const { once } = require('node:events');
const { HTTP, NOT_IN_HTTP, queries, release } = require('./http.cjs');

module.exports = {
  ...HTTP,
  name: 'http.Agent',
  module: 'node:http',
  lacks: [...NOT_IN_HTTP, 'copies'],
  open({ Agent, get }, { url, size }) {
    const agent = new Agent({ keepAlive: true, maxSockets: size });
    // Node neither times out nor aborts a request until it has a socket. axios does, if it follows no redirects.
    const client = require('axios').create({
      baseURL: url,
      httpAgent: agent,
      proxy: false,
      maxRedirects: 0,
      validateStatus: null,
    });
    const calls = [];
    function put(path) {
      calls.push(client.put(path).then(({ status, data }) => [status, data]));
      return calls.at(-1);
    }
    return {
      ...queries(put),
      // Node keeps an aborted request in its list until a socket comes.
      waiting: () => Object.values(agent.requests).flatMap((list) => list.filter(({ destroyed }) => !destroyed)).length,
      async hold() {
        const [response] = await once(get(`${url}hold`, { agent }), 'response');
        response.on('error', () => {}).resume();
        return { release: () => release(url, response.headers), discard: () => response.destroy() };
      },
      // Waiters get new sockets after `destroy()`.
      async end() {
        agent.destroy();
        await Promise.allSettled(calls);
        agent.destroy();
      },
      limitWait: (ms) => (client.defaults.timeout = ms),
      callbackQuery: (callback) => get(url, { agent }, (response) => response.resume() && callback()),
      abortable() {
        const controller = new AbortController();
        return { result: client.put('/', '', { signal: controller.signal }), abort: () => controller.abort() };
      },
    };
  },
};
