import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Heap } from '../../src/base/heap.ts';

// Few keys, so that many are equal. Nested leases have the key -Infinity.
const keys = fc.oneof(fc.integer({ min: -3, max: 3 }), fc.constantFrom(-Infinity, Infinity, 0.5));
const steps = fc.oneof(
  { weight: 12, arbitrary: fc.record({ push: keys }) },
  { weight: 5, arbitrary: fc.constant({ removeFirst: true }) },
  { weight: 1, arbitrary: fc.record({ dropEvery: fc.integer({ min: 1, max: 5 }) }) },
);

test('after any steps, it gives what a sorted list would: least key first, then least order', () => {
  const property = fc.property(fc.array(steps, { maxLength: 200, size: 'max' }), (all) => {
    const heap = new Heap();
    let sorted = [];
    function removeFirst() {
      expect(heap.first).toBe(sorted.shift());
      heap.removeFirst();
    }
    for (const [order, step] of all.entries()) {
      if ('push' in step) {
        const item = { key: step.push, order };
        heap.push(item);
        sorted.splice(sorted.findLastIndex(({ key }) => key <= item.key) + 1, 0, item);
      } else if ('dropEvery' in step) {
        const wanted = (item) => item.order % step.dropEvery !== 0;
        heap.retain(wanted);
        sorted = sorted.filter(wanted);
      } else removeFirst();
      expect(heap.size).toBe(sorted.length);
    }
    while (sorted.length > 0) removeFirst();
    expect([heap.size, heap.first]).toEqual([0, undefined]);
  });
  fc.assert(property, { seed: 1 });
});
