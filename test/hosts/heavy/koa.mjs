import { json } from 'node:stream/consumers';
import Koa from 'koa';
import { announce, digest, fail, work } from '../work.mjs';

const routes = {
  json(context) {
    context.cookies.set('a', '1').set('b', '2');
    context.body = { query: context.query.q };
  },
  redirect: (context) => context.redirect('/json'),
  async parse(context) {
    context.body = await json(context.req).catch(() => context.throw(400));
    context.status = 201;
  },
  upload: async (context) => (context.body = await digest(context.req)),
  echo: (context) => (context.body = context.req),
  throw: fail,
  work: (context) => (context.body = work()),
};

const app = new Koa().use((context) => routes[context.path.split('/')[1]]?.(context));
const server = app.listen(0, '127.0.0.1', () => announce(server));
