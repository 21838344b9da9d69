// Measures itself without the agent's signals, so that a fault in those would show.
import { createServer } from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import { spin } from '../support/work.mjs';

const MIB = 2 ** 20;
const TEMPLATE = Array.from({ length: MIB / 8 }, () => 0.5);
const LAG_SAMPLE_MS = 10;

const work = {
  sync: () => spin(2),
  awaited: () => sleep(5).then(() => spin(2)),
  // Lag grows with the number in flight, by 2 ms each.
  async stepped() {
    for (let step = 0; step < 10; step++) await nextTurn().then(() => spin(2));
  },
  buffers: () => sleep(1000, Buffer.alloc(MIB, 1)),
  arrays: () => sleep(100).then(() => sleep(900, TEMPLATE.slice())),
}[process.argv[2]];

const begin = () => ({ atMs: performance.now(), cpu: process.cpuUsage(), lagMs: 0, samples: 0 });
let span = begin();
let peakHeapBytes = 0;

function sample(dueAtMs) {
  span.lagMs += Math.max(0, performance.now() - dueAtMs);
  span.samples++;
  peakHeapBytes = Math.max(peakHeapBytes, getHeapStatistics().used_heap_size);
  setTimeout(sample, LAG_SAMPLE_MS, performance.now() + LAG_SAMPLE_MS);
}
sample(performance.now());

process.on('message', () => {
  const { user, system } = process.cpuUsage(span.cpu);
  process.send({
    cores: (user + system) / 1000 / (performance.now() - span.atMs),
    lagMs: span.lagMs / span.samples,
    peakRssMiB: process.resourceUsage().maxRSS / 1024,
    peakHeapMiB: peakHeapBytes / MIB,
  });
  span = begin();
});

const server = createServer((_, response) => {
  const pending = work();
  if (pending) void pending.then(() => response.end('ok'));
  else response.end('ok');
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
