// A service with every kind of handler. Asked over IPC, it says what it holds.
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { queryObjects } from 'node:v8';
import { current, guard, ShedError, start } from 'spillway';
import { connectionPool, spin } from '../support/work.mjs';

const agent = start();
const query = connectionPool(4);
const queryElsewhere = connectionPool(2);

const handlers = {
  pool: () => query(40),
  cpu: () => spin(1),
  limited() {},
  guarded: () => guard('elsewhere', () => queryElsewhere(40)),
  upload: (request) => request.toArray(),
  async stream(request, response) {
    response.write('first');
    await sleep(30);
  },
  cancellable: () => sleep(2000, undefined, { signal: current().signal }),
  never: () => new Promise(() => {}),
};

const server = createServer(async (request, response) => {
  try {
    await handlers[request.url.split('/')[1]](request, response);
  } catch (error) {
    const clientLeft = request.socket?.destroyed ?? true;
    if (!(error instanceof ShedError) && !clientLeft) throw error;
    response.statusCode = 503;
  }
  response.end();
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));

// Unlike getActiveResourcesInfo(), a search of the heap also finds timers that are unref'd.
const Timer = setTimeout(() => {}).constructor;

const questions = {
  snapshot: () => agent.snapshot(),
  holdings() {
    const isPending = (summary) => !summary.includes('_destroyed: true');
    const timers = queryObjects(Timer, { format: 'summary' }).filter(isPending).length;
    globalThis.gc();
    return { timers, descriptors: readdirSync('/dev/fd').length, heapMb: process.memoryUsage().heapUsed / 1e6 };
  },
};
process.on('message', (question) => process.send(questions[question]()));
