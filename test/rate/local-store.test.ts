import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { decide, newState } from '../../src/rate/key-state.ts';
import { DEFAULT_MAX_MEMORY_BYTES, LocalStore } from '../../src/rate/local-store.ts';
import { algorithmFor, ALGORITHMS } from '../../src/rate/quota.ts';

const open = (algorithm, count, maxBytes = DEFAULT_MAX_MEMORY_BYTES) =>
  new LocalStore(algorithmFor({ algorithm, allow: { count, windowMs: 1000 } }), maxBytes, seededRandom(2));

describe.each(ALGORITHMS)('%s', (algorithm) => {
  test.each([5, 40])(
    'keeps thousands of keys apart at a quota of %d, as the table grows, sweeps and shrinks',
    (count) => {
      const store = open(algorithm, count);
      const states = new Map();
      const random = seededRandom(3);
      let largest = 0;
      let wrong = 0;
      for (let step = 0, now = 0; step < 60_000; step++) {
        const key = `user:${Math.floor(random() ** 3 * (step % 20_000 < 10_000 ? 3000 : 10))}`;
        if (random() < 0.2) now++;
        if (step % 100 === 0) store.sweep(now, 200);
        if (random() < 0.01) {
          store.reset(key);
          states.delete(key);
        }
        if (!states.has(key)) states.set(key, newState(store.algorithm));
        const expected = decide(store.algorithm, states.get(key), 0, now, 1, true);
        const { allowed, remaining, resetMs } = store.take(key, now, 1, true);
        if (allowed !== expected.allowed || remaining !== expected.remaining || resetMs !== expected.resetMs) wrong++;
        largest = Math.max(largest, store.size);
      }
      expect(wrong).toBe(0);
      expect(largest).toBeGreaterThan(50);
      expect(store.size).toBeLessThanOrEqual(10);
    },
  );

  test.each([1, 5, 40])('a flood of new keys never pushes out a blocked one, at a quota of %d', (count) => {
    const store = open(algorithm, count, 64 * 1024);
    const blocked = Array.from({ length: 50 }, (_, index) => `blocked:${index}`);
    for (const key of blocked) while (store.take(key, 0, 1, true).allowed);
    for (let index = 0; index < 30_000; index++) store.take(`flood:${index}`, 0, 1, true);
    expect(store.size).toBeLessThan(2000);
    expect(store.evicted).toBe(30_050 - store.size);
    expect(blocked.filter((key) => store.take(key, 0, 1, true).allowed)).toEqual([]);
  });
});

test('logs that grow after they were added stay within the cap', () => {
  const store = open('sliding-log', 900, 256 * 1024);
  for (let now = 0; now < 900; now++) for (let key = 0; key < 100; key++) store.take(`user:${key}`, now, 1, true);
  let entries = 0;
  for (let key = 0; key < 100; key++) entries += 900 - store.take(`user:${key}`, 900, 0, false).remaining;
  expect(entries * 16).toBeLessThan(256 * 1024);
  expect(entries).toBeGreaterThan(2000);
});

test('half a million similar keys all get a count of their own', () => {
  const store = open('fixed-window', 1);
  let allowed = 0;
  for (let index = 0; index < 500_000; index++)
    if (store.take(`10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`, 0, 1, true).allowed) allowed++;
  expect(allowed).toBe(500_000);
});

test('looking remembers no key', () => {
  const store = open('token-bucket', 5);
  store.take('a', 0, 1, false);
  store.take('b', 0, 0, true);
  store.take('c', 0, 6, true);
  expect(store.size).toBe(0);
});
