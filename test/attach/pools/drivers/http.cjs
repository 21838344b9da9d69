// What the drivers for HTTP clients have in common. test/support/http-server.ts has the paths.
const { connect } = require('node:net');

exports.HTTP = {
  server: 'http',
  resource: (port) => `//127.0.0.1:${port}`,
  // Only queries use this method.
  span: /^PUT/,
};

/** A socket has no transactions, and its queue no limit. The hooks check no version, and see into a bundle. */
exports.NOT_IN_HTTP = ['sampling', 'transactions', 'queue limit', 'versions', 'hiding'];

/** `put(path)` resolves with the status and the body. */
exports.queries = (put) => {
  async function run(path) {
    const [status, body] = await put(path);
    if (status !== 200) throw new Error(body);
    return Number(body);
  }
  return { query: () => run('/'), badQuery: () => run('/nothing'), killedQuery: () => run('/kill') };
};

/** Has the server end a held response. It uses no HTTP client, whose call the hooks would count. */
exports.release = (url, headers) => {
  const { port, hostname } = new URL(url);
  connect(port, hostname).end(`GET /release/${headers['held-as']} HTTP/1.0\r\n\r\n`).resume();
};
