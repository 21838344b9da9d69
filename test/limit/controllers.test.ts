import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createController } from '../../src/limit/controller.ts';
import { PressureLimit } from '../../src/limit/pressure.ts';

describe.each(['aimd', 'pid'])('%s', (kind) => {
  test.each([0.05, 1, 1000])('settles within 6% of a best limit of %d, from either side', (best) => {
    for (const start of [best / 10, best * 10]) {
      const controller = createController(kind);
      let limit = start;
      for (let step = 0; step < 80; step++) limit = controller.next(limit, limit / best, true);
      expect(Math.abs(limit / best - 1)).toBeLessThan(0.06);
    }
  });

  test('never raises a limit that holds nothing back, and keeps it positive and finite', () => {
    const pressures = fc.array(fc.double({ min: 0, max: 1e6, noNaN: true }), { maxLength: 50 });
    const property = fc.property(pressures, (samples) => {
      const controller = createController(kind);
      samples.reduce((limit, pressure) => {
        const next = controller.next(limit, pressure, false);
        expect(next).toBeGreaterThan(0);
        expect(next).toBeLessThanOrEqual(limit);
        return next;
      }, 10);
    });
    fc.assert(property, { seed: 1 });
  });

  test('does not wind up while it is at its floor', () => {
    const control = new PressureLimit(kind);
    for (let step = 0; step < 10_000; step++) control.review(5, 1, true);
    const floor = control.limit;
    expect(floor).toBeGreaterThan(0);
    for (let step = 0; step < 2; step++) control.review(0.5, floor, true);
    expect(control.limit).toBeGreaterThan(floor);
  });

  test('lifts a limit that is no longer needed', () => {
    const control = new PressureLimit(kind);
    control.review(2, 8, true);
    expect(control.limit).toBeLessThan(8);
    for (let step = 0; step < 20; step++) control.review(0.3, 1, false);
    expect(control.limit).toBe(Infinity);
  });
});
