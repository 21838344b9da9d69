// As in an Angular server. zone.js wraps every listener, and replaces Promise and the timers.
import 'zone.js/node';
import { createServer } from 'node:http';
import { app } from '../light/express-app.mjs';
import { announce } from '../work.mjs';

const { Zone } = globalThis;
const server = createServer();
const removed = (request, response) => response.setHeader('x-removed', 'still heard');

Zone.current.fork({ name: 'app' }).run(() => {
  server.on('request', (request, response) => response.appendHeader('x-zone', Zone.current.name));
  server.on('request', removed).on('request', app);
});
server.listen(0, '127.0.0.1', () => announce(server.off('request', removed)));
