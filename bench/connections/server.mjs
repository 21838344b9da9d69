// node server.mjs net|http|tls. A tls server takes its key and certificate from the environment.
import http from 'node:http';
import net from 'node:net';
import tls from 'node:tls';

const ignore = () => {};
const answer = (socket) => socket.on('error', ignore).on('data', () => socket.write('hello'));
const servers = {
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
