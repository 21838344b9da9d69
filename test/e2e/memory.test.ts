import { expect, onTestFinished, test } from 'vitest';
import { PRELOAD, reasonOf, serve, statuses, times } from './support.ts';

const MIB = 2 ** 20;
const SMALL_HEAP = ['--max-old-space-size=96', ...PRELOAD];

/** Offers a mebibyte every few milliseconds, each held until far more has been offered than fits. */
async function overfill(app, query) {
  let releasing;
  onTestFinished(() => clearInterval(releasing));
  const answers = await app.flood([`/?${query}&hold`], 3, async (so, sent) => {
    // Keeping in step with the server stops a stall of this machine from making one burst of it all.
    if (sent % 8 === 0) await app.send('/healthz');
    if (sent < 250 || !so.some((answer) => answer.status !== 503 || reasonOf(answer) === 'memory')) return false;
    return (releasing = setInterval(() => void app.send('/healthz?do=release'), 100));
  });
  expect(statuses(answers), app.output()).toEqual([200, 503]);
}

test.each([
  ['arrays', 0],
  ['arrays', 100],
  ['objects', 0],
  ['objects', 100],
])('requests that hold %s from %i ms after they start do not exhaust the heap', async (kind, afterMs) => {
  const app = await serve({ args: SMALL_HEAP, policy: { queue: { maxWait: '500ms' } } });
  await overfill(app, `allocate=${kind}${afterMs ? `&before=${afterMs}` : ''}`);
  const { signals } = await app.drained();
  expect(signals.find(({ name }) => name === 'heap').target).toBeCloseTo(0.85 * 96 * MIB);
});

test('requests that hold Buffers keep the process near a target in bytes', async () => {
  const app = await serve({ policy: { targets: { memory: '200MiB' }, queue: { maxWait: '500ms' } } });
  await overfill(app, 'allocate=buffers');
  expect(await app.ask('peakRss')).toBeLessThan(1.25 * 200 * MIB);
});

test('shedding ends after a spike, though the heap stays above its target', async () => {
  const app = await serve({ args: SMALL_HEAP, policy: { targets: { memory: '50%' } } });
  await app.ask('fill', 50);
  const shedding = (answers) => answers.some(({ status }) => status === 503);
  const spike = await app.flood(['/?allocate=arrays&sleep=1000', '/healthz'], 5, shedding);
  expect(statuses(spike.filter(({ path }) => path === '/healthz'))).toEqual([200]);

  const after = await app.flood(['/?sleep=20'], 10, () => app.output().includes('Shedding ended'));
  after.push(...(await Promise.all(times(30, () => app.send('/?sleep=20')))));
  expect(statuses(after)).toEqual([200]);
  const heap = (await app.drained()).signals.find(({ name }) => name === 'heap');
  expect(heap.value).toBeGreaterThan(heap.target);
});
