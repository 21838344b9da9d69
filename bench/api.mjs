// The cost of classify(), current() and withPriority(): node bench/api.mjs [calls] [requests] [--short] [--dry]
import { AsyncLocalStorage } from 'node:async_hooks';
import { current, withPriority } from 'spillway';
import { helloThroughput } from './overhead/throughput.mjs';
import { formatPercent } from './support/load.mjs';
import { alternate, callsPerSecond, chosen, short } from './support/measure.mjs';
import { publishTable } from './support/publish.mjs';

const storage = new AsyncLocalStorage();
const STORE = { priority: 'low' };
// Every loop adds to this, so that the compiler cannot drop its calls.
let lowCount = 0;

function readCurrent(count) {
  for (let call = 0; call < count; call++) if (current().priority === 'low') lowCount++;
}

function readStore(count) {
  for (let call = 0; call < count; call++) if (storage.getStore()?.priority === 'low') lowCount++;
}

async function afterAwaits(awaits, read) {
  for (let step = 0; step < awaits; step++) await step;
  read(1);
}

const nested = (depth, enter, run) => (depth === 0 ? run() : enter(() => nested(depth - 1, enter, run)));
const enterPriority = (run) => withPriority('low', run);
const enterStore = (run) => storage.run(STORE, run);

const acrossAwaits = (awaits, enter, read) => async (count) => {
  for (let call = 0; call < count; call += awaits) await enter(() => afterAwaits(awaits, read));
};

/** Each is Spillway's call beside the least that could do its job: a bare AsyncLocalStorage. */
const CALLS = {
  'current(), outside any work': [readCurrent, readStore],
  'current(), 1 withPriority() deep': [
    (count) => nested(1, enterPriority, () => readCurrent(count)),
    (count) => nested(1, enterStore, () => readStore(count)),
  ],
  'current(), 100 deep': [
    (count) => nested(100, enterPriority, () => readCurrent(count)),
    (count) => nested(100, enterStore, () => readStore(count)),
  ],
  'withPriority(), synchronous': [
    (count) => {
      for (let call = 0; call < count; call++) withPriority('low', () => readCurrent(1));
    },
    (count) => {
      for (let call = 0; call < count; call++) storage.run(STORE, () => readStore(1));
    },
  ],
  'withPriority(), with 1 await': [acrossAwaits(1, enterPriority, readCurrent), acrossAwaits(1, enterStore, readStore)],
  'withPriority(), each of 100 awaits': [
    acrossAwaits(100, enterPriority, readCurrent),
    acrossAwaits(100, enterStore, readStore),
  ],
};

async function calls() {
  const rows = [];
  for (const [name, [ours, bare]] of Object.entries(CALLS)) {
    const nanoseconds = (run) => async () => 1e9 / (await callsPerSecond(run, short ? 40 : 200));
    const figures = await alternate({ ours: nanoseconds(ours), bare: nanoseconds(bare) });
    rows.push({ Call: name, 'Spillway ns': figures.ours, 'AsyncLocalStorage ns': figures.bare });
  }
  if (lowCount === 0) throw new Error('No call saw its priority');
  publishTable('api-calls', 'Time for one call', rows);
}

async function requests() {
  const uses = ['nothing', 'classify', 'current', 'withPriority'];
  const run = (use) => () => helloThroughput({ agent: true, args: use === 'nothing' ? [] : [use] }, 64);
  const figures = await alternate(Object.fromEntries(uses.map((use) => [use, run(use)])), short ? 1 : 5);
  const rows = uses.map((use) => ({
    'Each request uses': use,
    'Requests/s': figures[use].perSecond,
    'Of the agent alone': formatPercent(figures[use].perSecond / figures.nothing.perSecond),
  }));
  publishTable('api-requests', 'Hello-world throughput under the preload, with 64 connections', rows);
}

const parts = { calls, requests };
for (const name of chosen(Object.keys(parts))) await parts[name]();
