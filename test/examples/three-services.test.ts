import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { runLoad } from '../../src/cli/load/open-loop.ts';
import { root, runNode, startApp } from '../support/process.ts';

const file = (name) => join(root, 'examples/three-services', name);
const startService = (script, policy, next) =>
  startApp(file(script), { env: { SPILLWAY_POLICY: file(policy), NEXT_URL: next?.url } });

async function startChain() {
  const stock = await startService('stock.js', 'stock.yaml');
  const orders = await startService('relay.js', 'orders.yaml', stock);
  return startService('relay.js', 'gateway.yaml', orders);
}

test('a request goes through the three services', async () => {
  const gateway = await startChain();
  const checkout = async () => expect(await (await fetch(`${gateway.url}/checkout`)).text()).toBe('in stock');
  // On a busy machine, the first calls can outlast the relays' own timeouts.
  await vi.waitFor(checkout, { timeout: 30_000, interval: 500 });
});

// How soon the limits are learned depends on the machine. Without priorities, the share would stay near a third.
test('under overload, the chain settles on serving nine critical requests in ten', { timeout: 120_000 }, async () => {
  const { url } = await startChain();
  const mix = [
    { name: 'critical', path: '/checkout', share: 0.2 },
    { name: 'low', path: '/browse', share: 0.8 },
  ];
  const load = { url, ratePerSecond: 300, warmupMs: 2000, durationMs: 2000, mix, retries: 2, onTimeMs: 1000 };
  const round = async () => expect((await runLoad(load)).kinds.critical.servedShare).toBeGreaterThan(0.9);
  await vi.waitFor(round, { timeout: 100_000, interval: 10 });
});

test('under overload, the last service gets less than twice its capacity', async () => {
  const run = runNode([file('run.js'), '--short', '--enforce-only']);
  expect(await run.exited, run.output()).toBe(0);
  const row = /^\| enforce .*/m.exec(run.output())[0];
  expect(parseFloat(row.split('|').at(-2)), row).toBeLessThan(2);
});
