import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { setCookie } from 'hono/cookie';
import { validator } from 'hono/validator';
import { announce, digest, fail, work } from '../work.mjs';

const app = new Hono()
  .get('/json', (context) => {
    setCookie(context, 'a', '1');
    setCookie(context, 'b', '2');
    return context.json({ query: context.req.query('q') });
  })
  .get('/redirect', (context) => context.redirect('/json'))
  .post(
    '/parse',
    validator('json', (body) => body),
    (context) => context.json(context.req.valid('json'), 201),
  )
  .post('/upload', async (context) => context.text(await digest(context.req.raw.body)))
  .post('/echo', (context) => context.body(context.req.raw.body, 200, { 'transfer-encoding': 'chunked' }))
  .get('/throw', fail)
  .get('/work/:priority', (context) => context.text(work()));

const server = serve({ fetch: app.fetch, port: 0, hostname: '127.0.0.1' }, () => announce(server));
