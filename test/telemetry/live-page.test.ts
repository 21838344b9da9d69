import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { findChromium, launchChromium } from './browser.mjs';
import { eventually, send, skipWithout, startWithAdmin } from './support.ts';

const found =
  findChromium() ?? skipWithout('Chromium on PATH or in CHROMIUM (apt-get install chromium)', 'the live page tests');
const MARKUP = '<img/src=x/onerror=window.ran=1>';
const HOSTILE = [MARKUP, '</script><script>window.ran=1</script>', '__proto__', '"\\', 'w'.repeat(200)];

describe.skipIf(!found)('the live page', () => {
  let browser;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser?.close());

  async function open(app, options) {
    const page = await browser.newPage(options);
    onTestFinished(() => page.close());
    const problems = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on('request', (request) => request.url().startsWith(app.admin) || problems.push(request.url()));
    await page.goto(app.admin);
    const shows = (selector, pattern) =>
      eventually(async () => expect(await page.innerText(selector)).toMatch(pattern));
    return { page, problems, shows };
  }

  /** Keeps requests coming to the paths until the returned function is called. */
  function keepAsking(app, paths) {
    const timer = setInterval(() => paths.forEach((path) => send(app.url, { path }).catch(() => {})), 50);
    onTestFinished(() => clearInterval(timer));
    return () => clearInterval(timer);
  }

  const paintedPixels = (canvas) =>
    canvas
      .getContext('2d')
      .getImageData(0, 0, canvas.width, canvas.height)
      .data.filter((value, at, all) => {
        // Axes and grids are grey, so only a line or a fill has channels that differ this much.
        return at % 4 === 0 && Math.abs(value - all[at + 2]) > 60;
      }).length;

  test('follows an overload from its start to its end, and says when the service has gone', async () => {
    const routes = [
      { match: '/hold', priority: 'low', maxConcurrency: 2 },
      { match: '/pay', priority: 'critical' },
    ];
    const app = await startWithAdmin(undefined, { policy: { routes, queue: { maxWait: '500ms' } } });
    const { page, problems, shows } = await open(app);
    await shows('h1', /^Not shedding$/);
    await shows('#routes', /No requests yet/);

    const stop = keepAsking(app, ['/hold', '/pay']);
    await shows('h1', /^Shedding low: .*\/hold.*, limit 2$/);
    await shows(
      '#detail',
      /% of \d+ requests a second are refused, mostly for \/hold\. All critical requests are served/,
    );
    await shows('#classes', /critical\s+all served.*low\s+>?\d+% refused/s);
    await shows('#routes tbody tr', /^\/hold\s+low\s+>?\d+%/);
    await shows('#limits', /\/hold 2 of 2, \d+ waiting/);
    await shows('#signals', /heap [\d,.]+ MiB of/);
    for (const chart of ['#classes article:last-child', '#latency', '#signals']) {
      await eventually(async () => expect(await page.$eval(`${chart} canvas`, paintedPixels)).toBeGreaterThan(5));
    }

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).not.toBe(light);

    stop();
    await send(`${app.url}/release`);
    await shows('h1', /^Not shedding$/);
    expect(problems).toEqual([]);
    app.child.kill('SIGKILL');
    await shows('h1', /^No answer from the service$/);
  });

  test('names the resource that is short, and the route that uses it', async () => {
    const app = await startWithAdmin(undefined, { policy: { routes: [{ match: '/query', priority: 'low' }] } });
    const { page, problems, shows } = await open(app);
    await shows('h1', /^Not shedding$/);
    expect(await page.isVisible('#resources')).toBe(false);

    keepAsking(app, ['/query', '/query']);
    await shows('h1', /^Shedding low: db is full, 2 of 2; \/query uses \d+% of it$/);
    await shows('#resources tbody tr', /^db guard\s+2 of 2\s+\d+\s+[1-9]\d*\s+\/query >?\d+%$/);
    await shows('#routes tbody tr', /^\/query\s+low\s.*\s2$/s);
    expect(problems).toEqual([]);
  });

  test('shows hostile names as text, and fits a narrow screen', async () => {
    const policy = { limits: [{ name: 'l'.repeat(60), match: '/limited', allow: '1/h' }] };
    const env = { OTEL_SERVICE_NAME: MARKUP, GUARDS: JSON.stringify(HOSTILE) };
    const app = await startWithAdmin(undefined, { policy, env });
    keepAsking(app, ['/limited', '/guards', `/${MARKUP}`]);
    const { page, problems, shows } = await open(app, { viewport: { width: 360, height: 740 } });
    await shows('#notices', /Rate limits are refusing/);
    await eventually(async () =>
      expect(await page.locator('#routes bdi').allTextContents()).toEqual(expect.arrayContaining(HOSTILE)),
    );
    await eventually(async () =>
      expect(await page.locator('#resources bdi').allTextContents()).toEqual(expect.arrayContaining(HOSTILE)),
    );
    expect(await page.innerText('#service')).toContain(MARKUP);
    expect(await page.evaluate(() => [window.ran, document.images.length, document.scripts.length])).toEqual([
      undefined,
      0,
      1,
    ]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
    expect(problems).toEqual([]);
  });
});
