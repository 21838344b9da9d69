// /hold answers once /release is asked for, /close closes the server, and /guards runs a guard for each name in GUARDS.
// /query holds one of a guard's two slots for a while.
const { createServer } = require('node:http');

const held = [];
const query = () => new Promise((resolve) => setTimeout(resolve, 200));
const server = createServer((request, response) => {
  if (request.url === '/hold') return held.push(response);
  if (request.url === '/query') {
    const end = () => response.end();
    return require('spillway').guard('db', query, { maxConcurrency: 2 }).then(end, end);
  }
  if (request.url === '/release') for (const waiting of held.splice(0)) waiting.end('released');
  if (request.url === '/close') server.close();
  if (request.url === '/guards')
    for (const name of JSON.parse(process.env.GUARDS))
      require('spillway')
        .guard(name, () => {})
        .catch(() => {});
  response.end(request.url === '/modules' ? Object.keys(require.cache).join('\n') : String(process.pid));
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
