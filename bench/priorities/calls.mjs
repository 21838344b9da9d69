import { once } from 'node:events';
import { createServer } from 'node:http';
import { admit, background, start } from 'spillway';
import { measureThroughput } from '../support/load.mjs';
import { alternate, short } from '../support/measure.mjs';
import { publishTable } from '../support/publish.mjs';

const nothing = () => {};

async function microsecondsEach(count, run) {
  const startMs = performance.now();
  await run(count);
  return ((performance.now() - startMs) * 1000) / count;
}

async function inTurn(count) {
  for (let job = 0; job < count; job++) await background(nothing);
}

const allAtOnce = (count) => Promise.all(Array.from({ length: count }, () => background(nothing)));

/** The time from each call to its result, in requests that come one at a time. */
async function timeAdmit(durationMs) {
  let totalMs = 0;
  const server = createServer(async (request, response) => {
    const startMs = performance.now();
    await admit({ priority: 'high', caller: 'ann' });
    totalMs += performance.now() - startMs;
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const target = { url: `http://127.0.0.1:${server.address().port}`, connections: 1, durationMs };
  let requests = 0;
  server.on('request', () => requests++);
  await measureThroughput(target);
  server.close();
  return (totalMs * 1000) / requests;
}

export async function timeCalls() {
  const agent = start({ policy: { log: { level: 'silent' }, routes: [{ match: '/**', priority: 'deferred' }] } });
  const jobs = short ? 1000 : 10_000;
  const figures = await alternate(
    {
      '`admit()`': () => timeAdmit(short ? 50 : 400),
      '`background()`, one after another': () => microsecondsEach(jobs, inTurn),
      [`\`background()\`, ${jobs.toLocaleString('en')} at once`]: () => microsecondsEach(jobs, allAtOnce),
      [`\`background()\`, ${(10 * jobs).toLocaleString('en')} at once`]: () => microsecondsEach(10 * jobs, allAtOnce),
    },
    short ? 1 : 3,
  );
  agent.stop();
  const rows = Object.entries(figures).map(([call, microseconds]) => ({ Call: call, 'µs each': microseconds }));
  publishTable('priorities-calls', 'Time for one call, with no work to do', rows, { page: 'docs/priorities.md' });
}
