// Answers each request as cheaply as it can, so that the client under test is the bottleneck.
import { createServer } from 'node:net';

const ANSWER = Buffer.from('HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok');

// Requests have no body and are not pipelined, so each read is one request.
const server = createServer({ noDelay: true }, (socket) => {
  socket.on('data', () => socket.write(ANSWER)).on('error', () => {});
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
