import { WebSocketServer } from 'ws';
import { announce } from '../work.mjs';
import { app } from './express-app.mjs';

const server = app.listen(0, '127.0.0.1', () => announce(server, close));
const sockets = new WebSocketServer({ server, verifyClient: ({ req }) => req.url !== '/forbidden' });

sockets.on('connection', (socket) => socket.on('message', (data, binary) => socket.send(data, { binary })));

function close() {
  for (const socket of sockets.clients) socket.close(1001, 'going away');
  server.close();
}
