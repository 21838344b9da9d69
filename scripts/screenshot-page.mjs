// Overloads examples/monitoring and photographs its live page: light, dark and narrow. It takes about 50 s.
// Usage, after a build: node scripts/screenshot-page.mjs FOLDER. docs/live-page.png is the light one.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runPhases } from '../bench/support/load.mjs';
import { withServer } from '../bench/support/server.mjs';
import { launchChromium } from '../test/telemetry/browser.mjs';

const [folder = '.'] = process.argv.slice(2);
const VIEWS = {
  light: { colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  dark: { colorScheme: 'dark', viewport: { width: 1280, height: 800 } },
  narrow: { colorScheme: 'light', viewport: { width: 390, height: 800 } },
};
const mix = [
  { name: 'checkout', share: 0.08, method: 'POST', path: '/checkout' },
  { name: 'products', share: 0.22, path: '/products/42' },
  { name: 'search', share: 0.047, path: '/search' },
  { name: 'login', share: 0.003, method: 'POST', path: '/login' },
  { name: 'reports', share: 0.65, path: '/reports' },
];
const ramp = [150, 180, 220, 260, 400, 550, 700].map((ratePerSecond) => ({ ratePerSecond, durationMs: 2_500 }));
const env = {
  SPILLWAY_POLICY: 'examples/monitoring/spillway.yaml',
  PORT: '0',
  ADMIN_PORT: '0',
  OTEL_SERVICE_NAME: 'shop',
};

const browser = await launchChromium();
await withServer('examples/monitoring/server.js', { agent: true, env }, async (shop) => {
  const load = runPhases({ url: shop.url, mix, timeoutMs: 5_000 }, [
    ...ramp,
    { ratePerSecond: 800, durationMs: 27_000 },
  ]);
  await sleep(36_000);
  for (const [name, options] of Object.entries(VIEWS)) {
    const page = await browser.newPage({ ...options, deviceScaleFactor: 1.5 });
    await page.goto(/live page at (\S+),/.exec(shop.output())[1]);
    await page.waitForSelector('#routes tbody tr');
    // Opening a page takes the CPU from the shop for a moment.
    await sleep(1_500);
    await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
    await page.close();
  }
  await load;
}).finally(() => browser.close());
