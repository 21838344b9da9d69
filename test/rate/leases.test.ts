import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { journalLedger, sharers } from './ledgers.ts';

const HOUR_MS = 3_600_000;
const LEASING = ['token-bucket', 'fixed-window', 'sliding-log', 'sliding-counter'];

function fleet(size, quota, settings = {}) {
  const clock = new VirtualClock();
  const ledger = journalLedger(clock, 2);
  const limiters = sharers(size, { name: 'test', quota, ...settings }, ledger, clock);
  const seen = { allowed: 0, refused: 0, waited: 0, cost: 0 };
  const count = (verdict, cost) => (verdict.allowed ? (seen.allowed++, (seen.cost += cost)) : seen.refused++);

  /** Offers `perMs` requests each millisecond, spread over `among`. */
  async function offer(durationMs, perMs, among = limiters, costOf = () => 1) {
    for (let elapsed = 0, sent = 0; elapsed < durationMs + 10; elapsed++) {
      for (; sent < Math.min(elapsed + 1, durationMs) * perMs; sent++) {
        const cost = costOf();
        const verdict = among[sent % among.length].take('hot', cost);
        if (verdict instanceof Promise) verdict.then((late) => (seen.waited++, count(late, cost)));
        else count(verdict, cost);
      }
      clock.advance(1);
      await undefined;
    }
  }
  return { clock, ledger, limiters, seen, offer };
}

describe.each(LEASING)('%s', (algorithm) => {
  test('a hot key under its quota is never refused, and seldom waits or asks', async () => {
    const { ledger, seen, offer } = fleet(4, { algorithm, allow: { count: 50_000, windowMs: 1000 } });
    await offer(3000, 20);
    expect(seen).toMatchObject({ allowed: 60_000, refused: 0 });
    expect(ledger.claims).toBeLessThan(60_000 / 150);
    expect(seen.waited).toBeLessThan(600);
  });

  test('a hot key over its quota gets the quota, and its refusals are not asked about', async () => {
    const { ledger, seen, offer } = fleet(4, { algorithm, allow: { count: 2000, windowMs: 1000 } });
    await offer(4990, 20);
    const most = algorithm === 'token-bucket' ? 12_000 : 10_000;
    expect(seen.allowed).toBeLessThanOrEqual(most);
    expect(seen.allowed).toBeGreaterThan(0.9 * most);
    expect(ledger.claims).toBeLessThan(1000);
  });

  test('a small quota is exact, whatever the costs', async () => {
    const { seen, offer } = fleet(5, { algorithm, allow: { count: 100, windowMs: HOUR_MS } });
    const random = seededRandom(5);
    await offer(100, 10, undefined, () => 1 + Math.floor(random() * 4));
    expect(seen.cost).toBe(100);
  });

  test('leases taper, so a long quota is spent to the last token', async () => {
    const { seen, offer } = fleet(4, { algorithm, allow: { count: 5000, windowMs: 24 * HOUR_MS } });
    await offer(2000, 4);
    expect(seen.allowed).toBe(5000);
  });

  test('an instance that dies strands one lease at most', async () => {
    const { limiters, seen, offer } = fleet(2, { algorithm, allow: { count: 10_000, windowMs: 24 * HOUR_MS } });
    await offer(500, 6);
    await offer(2000, 6, limiters.slice(1));
    expect(seen.allowed).toBeLessThan(10_000);
    expect(seen.allowed).toBeGreaterThanOrEqual(10_000 - 100);
  });
});

test('a leaky bucket keeps its pace within a lease for each instance', async () => {
  const { clock, limiters } = fleet(3, {
    algorithm: 'leaky-bucket',
    allow: { count: 2000, windowMs: 1000 },
    maxWaitMs: 500,
  });
  const perTenth = Array(40).fill(0);
  let longestWaitMs = 0;
  const release = ({ allowed, waitMs }) => {
    if (allowed) perTenth[Math.floor((clock.time + waitMs) / 100)]++;
    longestWaitMs = Math.max(longestWaitMs, waitMs);
  };
  while (clock.time < 3000) {
    for (const limiter of [...limiters, ...limiters]) void Promise.resolve(limiter.take('hot', 1)).then(release);
    await clock.advance(1);
  }
  for (const released of perTenth.slice(0, 30)) expect(Math.abs(released - 200)).toBeLessThanOrEqual(3 * 20);
  expect(longestWaitMs).toBeLessThanOrEqual(500);
  expect(longestWaitMs).toBeGreaterThan(400);
});

test('occasional bursts from one caller cost only what they use', async () => {
  const { clock, seen, offer } = fleet(1, { algorithm: 'fixed-window', allow: { count: 3000, windowMs: HOUR_MS } });
  for (let burst = 0; burst < 60; burst++) {
    await offer(25, 2);
    clock.advance(20_000);
  }
  expect(seen).toMatchObject({ allowed: 3000, refused: 0 });
});

test('a journal stays short under endless claims', async () => {
  const { ledger, offer } = fleet(6, { algorithm: 'token-bucket', allow: { count: 100, windowMs: 100 } });
  await offer(2000, 0.5);
  expect(ledger.claims).toBeGreaterThan(900);
  expect(ledger.journals.get('test hot').text.length).toBeLessThan(300);
});

test('a flood of callers leaves a bounded number of entries', () => {
  const { ledger, limiters } = fleet(
    1,
    { algorithm: 'token-bucket', allow: { count: 5, windowMs: 1000 } },
    { whenDown: 'open' },
  );
  ledger.reachable = false;
  for (let index = 0; index < 100_000; index++) limiters[0].take(String(index), 1);
  expect(limiters[0].keys).toBeLessThanOrEqual(20_000);
});

test.each([
  ['local', 12],
  ['open', 100],
  ['closed', 0],
])('with the ledger out of reach, whenDown: %s allows %d', async (whenDown, allowed) => {
  const { ledger, seen, offer } = fleet(
    4,
    { algorithm: 'fixed-window', allow: { count: 12, windowMs: HOUR_MS } },
    { whenDown },
  );
  Object.assign(ledger, { reachable: false, members: 4 });
  await offer(10, 10);
  expect(seen).toMatchObject({ allowed, waited: 0 });
  expect(ledger.fallbacks).toBe(100);
});

describe.each(LEASING)('%s with lock-outs and refunds', (algorithm) => {
  test('a hot key that gives its tokens back seldom asks, and is never locked out', async () => {
    const quota = { algorithm, allow: { count: 50_000, windowMs: 1000 } };
    const { clock, ledger, limiters } = fleet(2, quota, { blockForMs: HOUR_MS, refundable: true });
    let refused = 0;
    async function attempt(limiter) {
      if ((await limiter.take('hot', 1)).allowed) limiter.refund('hot', 1);
      else refused++;
    }
    while (clock.time < 2000) {
      for (let sent = 0; sent < 20; sent++) void attempt(limiters[sent % 2]);
      await clock.advance(1);
    }
    expect(refused).toBe(0);
    expect(ledger.claims).toBeLessThan(40_000 / 150);
  });

  test('a block ends every lease, at the latest as it runs low', async () => {
    const { limiters, seen, offer } = fleet(3, { algorithm, allow: { count: 10_000, windowMs: HOUR_MS } });
    await offer(200, 6);
    void limiters[0].block('hot', HOUR_MS);
    await offer(200, 6);
    expect(seen.allowed).toBeLessThanOrEqual(1200 + 2 * 100);
  });
});

describe.each(LEASING)('%s, as the ledger goes out of reach', (algorithm) => {
  test('a key gets no more than it was known to have, until that comes back', async () => {
    const { clock, ledger, limiters, seen, offer } = fleet(1, { algorithm, allow: { count: 60, windowMs: HOUR_MS } });
    await offer(57, 1);
    clock.advance(5000);
    ledger.reachable = false;
    await offer(50, 1);
    expect(seen.allowed).toBe(60);
    for (let index = 0; index < 50_000; index++) limiters[0].take(String(index), 1);
    expect(limiters[0].take('hot', 1).allowed).toBe(false);
    clock.advance(1.2 * HOUR_MS);
    await offer(100, 1);
    expect(seen.allowed).toBe(120);
  });
});

test('a log that was spent evenly comes back evenly during an outage', async () => {
  const { clock, ledger, limiters, offer } = fleet(1, {
    algorithm: 'sliding-log',
    allow: { count: 100, windowMs: 10_000 },
  });
  await offer(9900, 0.01);
  ledger.reachable = false;
  clock.advance(5000);
  expect(limiters[0].take('hot', 0).remaining).toBeGreaterThanOrEqual(50 - 100 / 8);
  expect(limiters[0].take('hot', 0).remaining).toBeLessThanOrEqual(51);
});

test('maxMemory bounds the keys that a shared limit knows', () => {
  const quota = { algorithm: 'sliding-log', allow: { count: 1000, windowMs: HOUR_MS } };
  const { ledger, limiters } = fleet(1, quota, { whenDown: 'open', maxMemoryBytes: 2 ** 20 });
  ledger.reachable = false;
  for (let index = 0; index < 10_000; index++) limiters[0].take(String(index), 1);
  expect(limiters[0].keys).toBeLessThan(2 ** 20 / 2000);
});
