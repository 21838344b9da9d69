import Fastify from 'fastify';
import { announce, digest, fail, work } from '../work.mjs';

const app = Fastify()
  .addContentTypeParser('application/octet-stream', (request, body, done) => done(null, body))
  .get('/json', (request, reply) => reply.header('set-cookie', ['a=1', 'b=2']).send({ query: request.query.q }))
  .get('/redirect', (request, reply) => reply.redirect('/json'))
  .post('/parse', (request, reply) => reply.code(201).send(request.body))
  .post('/upload', (request) => digest(request.body))
  .post('/echo', (request, reply) => reply.send(request.body))
  .get('/throw', fail)
  .get('/work/:priority', async () => work());

await app.listen({ port: 0, host: '127.0.0.1' });
announce(app.server, () => app.close());
