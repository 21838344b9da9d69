// node server.mjs streams|compat|grpc [WORKLOAD]. With no workload it is hello-world.
import http2 from 'node:http2';
import { WORKLOADS } from '../overload/workloads.mjs';
import { REPLY, SERVICE } from './service.mjs';

const [api, workload] = process.argv.slice(2);
const work = workload && WORKLOADS[workload].handler();
const afterWork = work ? async (reply) => reply(await work()) : (reply) => reply();

if (api === 'grpc') {
  const { Server, ServerCredentials } = await import('@grpc/grpc-js');
  const server = new Server();
  const handle = (call, respond) => afterWork(() => respond(null, REPLY));
  server.addService(SERVICE, { critical: handle, normal: handle });
  server.bindAsync('127.0.0.1:0', ServerCredentials.createInsecure(), (error, port) =>
    console.log(error ?? `port ${port}`),
  );
} else {
  const server = http2.createServer();
  if (api === 'compat') server.on('request', (request, response) => afterWork(() => response.end(REPLY)));
  else server.on('stream', (stream) => afterWork(() => stream.destroyed || stream.end(REPLY)));
  server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
}
