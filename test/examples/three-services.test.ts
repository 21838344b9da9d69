import { expect, test } from 'vitest';
import { runNode } from '../support/process.ts';

// How much is served depends on the machine, so the figures themselves are left to the full run.
test('the chain serves critical requests, and spares its last service', async () => {
  const run = runNode(['examples/three-services/run.js', '--short', '--enforce-only']);
  expect(await run.exited, run.output()).toBe(0);
  const row = /^\| enforce .*/m.exec(run.output())[0];
  const [criticalPercent, , , load] = row.split('|').slice(2).map(parseFloat);
  expect(criticalPercent, row).toBeGreaterThan(0);
  expect(load, row).toBeLessThan(2);
});
