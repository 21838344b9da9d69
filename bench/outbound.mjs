// The cost of guard(), outgoing calls and batch(): node bench/outbound.mjs [guard] [clients] [batch] [--short]
import { once } from 'node:events';
import { bulkhead, circuitBreaker, handleAll, SamplingBreaker, wrap } from 'cockatiel';
import Opossum from 'opossum';
import { batch, guard } from 'spillway';
import { sideBySide, viaHttp } from './outbound/calls.mjs';
import { formatPercent } from './support/load.mjs';
import { alternate, callsPerSecond, chosen, median, printTable, short } from './support/measure.mjs';
import { withServer } from './support/server.mjs';

const HOST = new URL('outbound/host.mjs', import.meta.url);
const CLIENT = new URL('outbound/client.mjs', import.meta.url);

async function timeGuards(name, work, width) {
  const opossum = new Opossum(work, { capacity: 1000, timeout: false });
  const opossumDefaults = new Opossum(work);
  const breaker = new SamplingBreaker({ threshold: 0.5, duration: 10_000 });
  const cockatiel = wrap(circuitBreaker(handleAll, { halfOpenAfter: 10_000, breaker }), bulkhead(1000, 1000));
  const fullName = `${name}, with settings`;
  const contenders = {
    'guard()': () => guard(name, work),
    'guard(), breaker and cap': () => guard(fullName, work, { breaker: { openAt: '50%' }, maxConcurrency: 1000 }),
    'cockatiel, breaker and bulkhead': () => cockatiel.execute(work),
    'opossum, with a cap and no timeout': () => opossum.fire(),
    'opossum, defaults': () => opossumDefaults.fire(),
    'the bare call': work,
  };
  const time = ([path, call]) => [path, () => callsPerSecond(sideBySide(width, call), short ? 30 : 100)];
  const figures = await alternate(Object.fromEntries(Object.entries(contenders).map(time)));
  for (const peer of [opossum, opossumDefaults]) peer.shutdown();
  return figures;
}

async function guards() {
  const loads = [
    ['Instant, 1 at a time', async () => 1, 1],
    ['Instant, 100 at a time', async () => 1, 100],
    ['Waits a loop turn, 100 at a time', () => new Promise(setImmediate), 100],
  ];
  const rows = {};
  for (const [name, work, width] of loads) {
    for (const [Path, perSecond] of Object.entries(await timeGuards(name, work, width))) {
      (rows[Path] ??= { Path })[name] = perSecond;
    }
  }
  printTable('Calls a second of work that does nothing', Object.values(rows));
}

/** Times many short pairs of rounds, since the machine drifts by more than is being measured. */
async function timePairs(timeBare, timeOurs, warmupMs) {
  for (const time of [timeBare, timeOurs]) await time(warmupMs);
  const pairs = [];
  for (let round = 0; round < (short ? 3 : 12); round++) {
    const [first, second] = round % 2 ? [timeOurs, timeBare] : [timeBare, timeOurs];
    const figures = [await first(40), await second(40)];
    pairs.push(round % 2 ? figures.toReversed() : figures);
  }
  return pairs;
}

const rowOf = (Path, pairs) => ({
  Path,
  'Bare, a second': median(pairs.map(([bare]) => bare)),
  'With Spillway': median(pairs.map(([, ours]) => ours)),
  Kept: formatPercent(median(pairs.map(([bare, ours]) => ours / bare))),
});

async function clients({ url }) {
  const listed = { outbound: [{ host: url }] };
  const cases = [
    ['fetch', 'fetch', listed],
    ['node:http', 'http', listed],
    ['undici.request', 'undici', listed],
    ['node:http, to a host that is not listed', 'http', { outbound: [{ host: '127.0.0.1:1' }] }],
    ['node:http in guard()', 'http', {}, 'guard'],
    ['fetch in withPriority()', 'fetch', listed, 'withPriority'],
  ];
  const timer =
    ({ child }) =>
    async (durationMs) => {
      child.send(durationMs);
      return (await once(child, 'message'))[0];
    };
  const rows = [];
  for (const [name, client, policy, ...wrapper] of short ? cases.slice(0, 3) : cases) {
    const pairs = [];
    // Two processes of one program differ by a few percent, so there are several of each.
    for (let count = 0; count < (short ? 1 : 3); count++) {
      await withServer(CLIENT, { args: [client, url] }, (bare) =>
        withServer(CLIENT, { policy, args: [client, url, ...wrapper] }, async (ours) => {
          pairs.push(...(await timePairs(timer(bare), timer(ours), short ? 700 : client === 'fetch' ? 2000 : 1000)));
        }),
      );
    }
    rows.push(rowOf(name, pairs));
  }
  printTable('Calls over loopback, 16 at a time', rows);
}

/** The least that gives each caller its own result: no bounds, priorities, aborts or errors. */
function collector(sendAll, { maxSize }) {
  let waiting = [];
  async function flush() {
    const entries = waiting;
    waiting = [];
    const results = entries.length > 0 ? await sendAll(entries.map((entry) => entry.item)) : [];
    entries.forEach((entry, index) => entry.resolve(results[index]));
  }
  return (item) =>
    new Promise((resolve) => {
      if (waiting.push({ item, resolve }) === maxSize) void flush();
      else if (waiting.length === 1) setImmediate(flush);
    });
}

async function batches({ url }) {
  const overHttp = (items) => viaHttp(url).then(() => items);
  const cases = [
    ['Batches of 10, over HTTP', overHttp, 10],
    ['Batches of 100, over HTTP', overHttp, 100],
    ['Batches of 1,000, to a backend that does nothing', async (items) => items, 1000],
  ];
  const rows = [];
  for (const [name, sendAll, maxSize] of cases) {
    const [bare, ours] = [collector, batch].map((make) => make(sendAll, { maxSize, maxWaitMs: 0 }));
    const time = (add) => (durationMs) => callsPerSecond(sideBySide(8 * maxSize, add), durationMs);
    rows.push(rowOf(name, await timePairs(time(bare), time(ours), short ? 100 : 1000)));
  }
  printTable('Items through batch(), beside a bare collector', rows);
}

const parts = {
  guard: guards,
  clients: () => withServer(HOST, {}, clients),
  batch: () => withServer(HOST, {}, batches),
};
for (const name of chosen(Object.keys(parts))) await parts[name]();
