import restify from 'restify';
import { announce, digest, fail, work } from '../work.mjs';

const server = restify.createServer();
const json = async (request, response) => void response.send({ query: request.query.q });
server.use(restify.plugins.queryParser());
server.get('/json', json);
server.head('/json', json);
server.get('/redirect', (request, response, next) => response.redirect('/json', next));
server.post('/parse', restify.plugins.jsonBodyParser(), async ({ body }, response) => void response.send(201, body));
server.post('/upload', async (request, response) => void response.sendRaw(await digest(request)));
server.post('/echo', (request, response, next) => void request.pipe(response).on('finish', next));
server.get('/throw', async () => fail());
server.get('/work/:priority', async (request, response) => void response.sendRaw(work()));
server.listen(0, '127.0.0.1', () => announce(server));
