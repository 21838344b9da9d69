import { json } from 'node:stream/consumers';
import connect from 'connect';
import { announce, digest, fail, work } from '../work.mjs';

const server = connect()
  .use('/json', ({ url }, response) =>
    response.end(JSON.stringify({ query: URL.parse(url, 'http://a').searchParams.get('q') })),
  )
  .use('/redirect', (request, response) => response.writeHead(302, { location: '/json' }).end())
  .use('/parse', (request, response, next) =>
    json(request).then(
      (body) => response.writeHead(201).end(JSON.stringify(body)),
      () => next({ status: 400 }),
    ),
  )
  .use('/upload', async (request, response) => response.end(await digest(request)))
  .use('/echo', (request, response) => request.pipe(response))
  .use('/throw', fail)
  .use('/work', (request, response) => response.end(work()))
  .listen(0, '127.0.0.1', () => announce(server));
