import { expect, test } from 'vitest';
import { World } from '../sim/world.ts';

const MIB = 2 ** 20;

/** A 256 MiB heap that is collected when it is full, and ends the test if that frees too little. */
function heapOf(world, lastingMiB = 20) {
  const [replica] = world.replicas;
  const heap = { liveBytes: lastingMiB * MIB, peakBytes: 0 };
  Object.assign(replica, { heapBytes: heap.liveBytes, heapLimitBytes: 256 * MIB });
  const allocate = (bytes) => {
    replica.heapBytes += bytes;
    if (replica.heapBytes > Math.min(256 * MIB, heap.liveBytes + 32 * MIB)) replica.heapBytes = heap.liveBytes;
  };
  const handler =
    ({ afterMs = 0, holdMs, heldMiB = 0, garbageMiB = 0 }) =>
    (_, done) => {
      const hold = () => {
        heap.liveBytes += heldMiB * MIB;
        heap.peakBytes = Math.max(heap.peakBytes, heap.liveBytes);
        allocate((heldMiB + garbageMiB) * MIB);
        replica.loop.after(holdMs, () => {
          heap.liveBytes -= heldMiB * MIB;
          done();
        });
      };
      if (afterMs > 0) replica.loop.after(afterMs, hold);
      else hold();
    };
  return { heap, mix: (options) => [{ share: 1, path: '/work', handle: handler(options) }] };
}

test.each([
  [2, 0, 400],
  [2, 100, 400],
  [2, 200, 400],
  [5, 50, 200],
  [10, 50, 200],
  [10, 200, 60],
])(
  'requests that hold %i MiB from %i ms on, at %i/s, stay within the heap and use most of it',
  (heldMiB, afterMs, rate) => {
    for (const seed of [1, 2]) {
      const world = new World({ seed });
      const { heap, mix } = heapOf(world);
      world.offer(rate, 8000, mix({ afterMs, holdMs: 500, heldMiB }));
      expect(heap.peakBytes / MIB).toBeLessThan(256);
      const fitting = ((0.85 * 256 - 20) / heldMiB) * (1000 / (afterMs + 500));
      expect(world.score(3000, 7000).goodput).toBeGreaterThan(0.65 * fitting);
    }
  },
);

test.each([
  [20, 1, 1000],
  [100, 0.2, 500],
  [225, 0.02, 100],
])(
  'with %i MiB lasting, requests that only make %d MiB of garbage in %i ms are all served',
  (lastingMiB, garbageMiB, holdMs) => {
    const world = new World();
    world.offer(500, 8000, heapOf(world, lastingMiB).mix({ holdMs, garbageMiB }));
    expect(world.score(0, 8000).refused).toBe(0);
  },
);

test.each([
  ['most of the heap is taken already', 120, 500, 0],
  ['they take twelve seconds', 20, 12_000, 0],
  ['they are one in five among light ones', 20, 500, 4],
])('requests that hold a mebibyte stay within the heap when %s', (_, lastingMiB, holdMs, lightEach) => {
  const world = new World();
  const { heap, mix } = heapOf(world, lastingMiB);
  const heavy = { ...mix({ afterMs: 50, holdMs, heldMiB: 1 })[0], share: 1 / (1 + lightEach) };
  const light = { ...mix({ holdMs: 2, garbageMiB: 0.01 })[0], path: '/light' };
  world.offer(Math.min(500, 1e6 / holdMs) * (1 + lightEach), 4000 + holdMs, [heavy, light]);
  expect(heap.peakBytes / MIB).toBeGreaterThan(150);
  expect(heap.peakBytes / MIB).toBeLessThan(256);
});
