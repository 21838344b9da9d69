import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { root, runNode, startApp } from '../support/process.ts';

const file = (name) => join(root, 'examples/three-services', name);
const startService = (script, policy, next) =>
  startApp(file(script), { env: { SPILLWAY_POLICY: file(policy), NEXT_URL: next?.url } });

test('a request goes through the three services', async () => {
  const stock = await startService('stock.js', 'stock.yaml');
  const orders = await startService('relay.js', 'orders.yaml', stock);
  const gateway = await startService('relay.js', 'gateway.yaml', orders);
  const checkout = async () => expect(await (await fetch(`${gateway.url}/checkout`)).text()).toBe('in stock');
  // On a busy machine, the first calls can outlast the relays' own timeouts.
  await vi.waitFor(checkout, { timeout: 30_000, interval: 500 });
});

// How much is served depends on the machine, so that figure is left to the full run.
test('under overload, the last service gets less than twice its capacity', async () => {
  const run = runNode([file('run.js'), '--short', '--enforce-only']);
  expect(await run.exited, run.output()).toBe(0);
  const row = /^\| enforce .*/m.exec(run.output())[0];
  expect(parseFloat(row.split('|').at(-2)), row).toBeLessThan(2);
});
