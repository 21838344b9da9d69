// node server.mjs WORKLOAD [GUARD SETTING]
import Fastify from 'fastify';
import { GUARDS } from './guards.mjs';
import { WORKLOADS } from './workloads.mjs';

const [workload, guard, setting] = process.argv.slice(2);
const work = WORKLOADS[workload].handler();
const app = Fastify();
if (guard) await GUARDS[guard].install(app, Number(setting));

app.get('/:priority', async () => {
  await work();
  return 'done';
});
await app.listen({ port: 0, host: '127.0.0.1' });
console.log(`port ${app.server.address().port}`);
