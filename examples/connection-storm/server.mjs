// A TCP gateway that registers each device when it connects. It knows nothing of pacing.
import { createServer } from 'node:net';
import { batch } from 'spillway';
import { registry } from './registry.mjs';

const register = batch((devices) => registry.register(devices), { maxSize: 100, maxWaitMs: 20, maxConcurrency: 1000 });

const server = createServer(async (socket) => {
  socket.on('error', () => {});
  try {
    socket.write(`${await register(socket.remotePort)}\n`);
  } catch {
    socket.destroy();
  }
});

server.listen({ host: '127.0.0.1', port: 0, backlog: 8192 }, () => process.send(server.address().port));
process.on('message', () => process.send(registry));
process.on('disconnect', () => process.exit());
