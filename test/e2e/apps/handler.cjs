// The service under test. The query says what a request does, so that tests are free to choose paths.
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');

const MIB = 2 ** 20;
const NUMBERS = Array.from({ length: MIB / 8 }, () => 0.5);
const started = [];
const notes = [];
const held = new Set();
const lasting = [];
let lastQuery = Promise.resolve();

/** Holds the event loop without using a core. */
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const mebibyteOf = {
  arrays: () => NUMBERS.slice(),
  objects: () => Array.from({ length: MIB / 48 }, (_, id) => ({ id, next: id + 1 })),
  buffers: () => Buffer.alloc(MIB, 1),
};

/** Tests reach these through a probe's path, which is never queued or counted. */
const commands = {
  state: () => ({ ...require('spillway').start().snapshot(), started, notes, held: held.size }),
  release: () => held.forEach((release) => release()),
  fill: (count) => void lasting.push(...Array.from({ length: Number(count) }, mebibyteOf.arrays)),
  peakRss: () => process.resourceUsage().maxRSS * 1024,
};

const hold = () =>
  new Promise((resolve) =>
    held.add(function release() {
      held.delete(release);
      resolve();
    }),
  );

async function work(query, request, response) {
  if (query.before) await sleep(Number(query.before));
  const memory = query.allocate && mebibyteOf[query.allocate]();
  if (query.block) block(Number(query.block));
  for (let step = 0; step < Number(query.steps); step++) await nextTurn().then(() => block(0.2));
  if (query.pool) await (lastQuery = lastQuery.then(() => sleep(Number(query.pool))));
  if (query.sleep) await sleep(Number(query.sleep));
  if ('stream' in query) response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: hello\n\n');
  if ('hold' in query) await hold();
  if ('never' in query) return;
  if ('large' in query) return response.end(Buffer.alloc(32 * MIB));
  if ('context' in query) return response.end(JSON.stringify(await readContext()));
  if ('signal' in query) return watchSignal(query.signal, response);
  if ('echo' in query) return response.end(Buffer.concat(await request.toArray()));
  response.end(memory ? `held ${memory.length}` : 'ok');
}

async function readContext() {
  const { current, withPriority } = require('spillway');
  await sleep(1);
  const inner = await withPriority('low', () => sleep(1).then(() => current().priority));
  return { priority: current().priority, degraded: current().degraded, inner };
}

function watchSignal(name, response) {
  const { signal } = require('spillway').current();
  const onAbort = () => {
    notes.push(`${name}: ${signal.reason.name}`);
    response.end('aborted');
  };
  if (signal.aborted) onAbort();
  else signal.addEventListener('abort', onAbort);
  if (name === 'answered') response.end('ok');
}

function handle(request, response) {
  const query = Object.fromEntries(new URLSearchParams(request.url.split('?')[1]));
  if (query.do) return void response.end(JSON.stringify(commands[query.do](query.with) ?? null));
  if (query.id) started.push(query.id);
  if ('throw' in query) throw new Error(`thrown by ${query.id}`);
  void work(query, request, response);
}

function listen(server) {
  const address = { port: 0, host: '127.0.0.1', backlog: 4096 };
  return server.listen(address, () => console.log(`port ${server.address().port}`));
}

module.exports = { block, commands, handle, listen, notes };
