import { expect, test } from 'vitest';
import { rankOf } from '../../src/base/priority.ts';
import { seededRandom } from '../../src/base/random.ts';
import { Throttle } from '../../src/outbound/throttle.ts';

const [CRITICAL, NORMAL, LOW] = ['critical', 'normal', 'low'].map(rankOf);

/** Offers a tenth critical calls and the rest low to a host that serves `capacity` a second and refuses the rest. */
function offer(throttle, { fromS, toS, perSecond, capacity }) {
  const counts = { reached: 0, served: 0, criticalDropped: 0 };
  let tokens = 0;
  for (let index = 0; index < (toS - fromS) * perSecond; index++) {
    const now = (fromS + index / perSecond) * 1000;
    const rank = index % 10 === 0 ? CRITICAL : LOW;
    tokens = Math.min(tokens + capacity / perSecond, 3 + capacity / 20);
    if (throttle.drops(rank, now)) {
      if (rank === CRITICAL) counts.criticalDropped++;
      continue;
    }
    counts.reached++;
    if (tokens < 1) throttle.refused(rank, 'busy', 0, now);
    else {
      tokens--;
      counts.served++;
      throttle.accepted(rank, now);
    }
  }
  const seconds = toS - fromS;
  return { ...counts, reached: counts.reached / seconds, served: counts.served / seconds };
}

test.each([
  [30, 3],
  [300, 3],
  [300, 10],
  [10_000, 3],
])('a host of %d a second, offered %d times that, stays full and gets under twice its capacity', (capacity, times) => {
  const throttle = new Throttle(seededRandom(1));
  const load = { perSecond: capacity * times, capacity };
  offer(throttle, { ...load, fromS: 0, toS: 2 });
  const { reached, served, criticalDropped } = offer(throttle, { ...load, fromS: 2, toS: 12 });
  expect(reached / capacity).toBeLessThan(1.7);
  expect(served / capacity).toBeGreaterThan(0.95);
  expect(criticalDropped).toBe(0);
});

test('a host that refuses everything gets a trickle, and all its traffic within 3 s of recovering', () => {
  const throttle = new Throttle(seededRandom(1));
  const outage = offer(throttle, { fromS: 0, toS: 30, perSecond: 1000, capacity: 0 });
  expect(outage.reached).toBeGreaterThan(1);
  expect(outage.reached).toBeLessThan(20);
  offer(throttle, { fromS: 30, toS: 33, perSecond: 1000, capacity: 2000 });
  expect(offer(throttle, { fromS: 33, toS: 34, perSecond: 1000, capacity: 2000 }).served).toBe(1000);
});

test('a host that refuses a tenth is not throttled', () => {
  const throttle = new Throttle(seededRandom(1));
  expect(offer(throttle, { fromS: 0, toS: 10, perSecond: 1000, capacity: 900 }).reached).toBe(1000);
});

test('Retry-After binds the refused class and those below, for a minute at most', () => {
  const throttle = new Throttle(seededRandom(1));
  throttle.refused(NORMAL, 'limited', 5000, 0);
  expect([CRITICAL, NORMAL, LOW].map((rank) => throttle.holdMs(rank, 1000))).toEqual([0, 4000, 4000]);
  expect(throttle.holdMs(LOW, 5000)).toBe(0);
  throttle.refused(LOW, 'busy', Infinity, 5000);
  expect(throttle.holdMs(LOW, 5000)).toBe(60_000);
});

test('the Retry-After of a 503 does not pause a class that the host is still serving', () => {
  const holdAt = (now, othersRunning) => {
    const throttle = new Throttle(seededRandom(1));
    throttle.accepted(LOW, 0);
    throttle.refused(LOW, 'busy', 5000, now, othersRunning);
    return throttle.holdMs(LOW, now);
  };
  expect([holdAt(100, true), holdAt(100, false), holdAt(3000, true)]).toEqual([0, 5000, 5000]);
});

test('a success in its class lifts the Retry-After of a 503, but not that of a 429', () => {
  const holdAfter = (outcome, servedRank) => {
    const throttle = new Throttle(seededRandom(1));
    throttle.refused(LOW, outcome, 5000, 0);
    throttle.accepted(servedRank, 0);
    return throttle.holdMs(LOW, 0);
  };
  expect([holdAfter('busy', LOW), holdAfter('busy', CRITICAL), holdAfter('limited', LOW)]).toEqual([0, 5000, 5000]);
});
