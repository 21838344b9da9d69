import { expect, test } from 'vitest';
import { runNode } from '../support/process.ts';

test('the storm fails the backend without a pace, and not once with it', async () => {
  const run = runNode(['examples/connection-storm/storm.mjs']);
  expect(await run.exited, run.output()).toBe(0);
  const row = (name) => {
    const line = run
      .output()
      .split('\n')
      .find((text) => new RegExp(`│\\s+${name}\\s`).test(text));
    const [attached, attempts, failures, peak, calls] = line.split('│').slice(2).map(Number);
    return { attached, attempts, failures, peak, calls };
  };
  expect(row('unpaced').failures).toBeGreaterThan(0);
  const paced = row('paced');
  expect(paced).toMatchObject({ attached: 5000, attempts: 5000, failures: 0 });
  expect(paced.peak).toBeLessThanOrEqual(1000);
  expect(paced.calls).toBeLessThan(2500);
});
