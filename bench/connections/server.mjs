// node server.mjs net|http|tls|gateway. A tls server takes its key and certificate from the environment.
import http from 'node:http';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { spin } from '../support/work.mjs';

const ignore = () => {};
const answer = (socket) => socket.on('error', ignore).on('data', () => socket.write('hello'));
async function attach(socket) {
  answer(socket);
  await sleep(20);
  spin(2);
  socket.write('attached');
}
const servers = {
  gateway: () => net.createServer(attach),
  net: () => net.createServer(answer),
  http: () => http.createServer((request, response) => response.end('hello')),
  tls: () => tls.createServer(JSON.parse(process.env.CREDENTIALS), answer),
};
const server = servers[process.argv[2]]();
server.listen({ port: 0, host: '127.0.0.1', backlog: 8192 }, () => console.log(`port ${server.address().port}`));

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  server.getConnections((error, open) =>
    process.send({ open, cpuMs: (user + system) / 1000, rssBytes: process.memoryUsage.rss() }),
  );
});
