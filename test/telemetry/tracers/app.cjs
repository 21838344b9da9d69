// Each handler makes a span of its own. /hold answers once /release is asked for.
const { createServer } = require('node:http');

const held = [];
const server = createServer((request, response) => {
  void globalThis
    .inSpan('handler', async () => {
      if (request.url === '/release') for (const release of held.splice(0)) release();
      if (request.url === '/hold?first') await new Promise((resolve) => held.push(resolve));
    })
    .then(() => response.end('ok'));
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
