import Hapi from '@hapi/hapi';
import { announce, digest, fail, work } from '../work.mjs';

const raw = { payload: { output: 'stream', parse: false, maxBytes: 10_000_000 } };
const server = Hapi.server({ port: 0, host: '127.0.0.1', debug: false });
server.route([
  { method: 'GET', path: '/json', handler: ({ query }, h) => h.response({ query: query.q }).state('a', '1') },
  { method: 'GET', path: '/redirect', handler: (request, h) => h.redirect('/json') },
  { method: 'POST', path: '/parse', handler: ({ payload }, h) => h.response(payload).code(201) },
  { method: 'POST', path: '/upload', options: raw, handler: ({ payload }) => digest(payload) },
  { method: 'POST', path: '/echo', options: raw, handler: ({ payload }) => payload },
  { method: 'GET', path: '/throw', handler: fail },
  { method: 'GET', path: '/work/{priority}', handler: work },
]);
await server.start();
announce(server.listener, () => server.stop({ timeout: 30_000 }));
