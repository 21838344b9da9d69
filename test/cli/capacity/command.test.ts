import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { loadPolicy } from '../../../src/config/load.ts';
import { runNode, scratch } from '../../support/process.ts';
import { serve } from '../load/serve.ts';

// With this much latency allowed, a busy machine cannot fail a step.
const QUICK = ['--step', '300ms', '--latency', '5s', '--from', '100'];

async function capacity(...args) {
  const run = runNode(['dist/cli.js', 'capacity', ...args]);
  let stdout = '';
  run.child.stdout.on('data', (part) => (stdout += part));
  return { code: await run.exited, stdout, output: run.output() };
}

/** Refuses what exceeds `perSecond`, after a burst of 50. */
function serveUpTo(perSecond) {
  let fullAtMs = 0;
  return serve((request, response) => {
    const nextFullAtMs = Math.max(fullAtMs, performance.now()) + 1000 / perSecond;
    if (nextFullAtMs - performance.now() > 50_000 / perSecond) response.statusCode = 503;
    else fullAtMs = nextFullAtMs;
    response.end();
  });
}

test('reports the knee with a plot, the use of a process and a valid policy, and fails --min', async () => {
  const { url } = await serveUpTo(300);
  const { code, stdout, output } = await capacity(
    `${url}/a?key=secret`,
    ...QUICK,
    '--pid',
    `${process.pid}`,
    '--min',
    '5k',
  );

  const knee = Number(/The knee is at ([\d,]+) requests a second/.exec(stdout)[1].replace(',', ''));
  expect(knee).toBeGreaterThanOrEqual(100);
  expect(knee).toBeLessThan(2000);
  expect(stdout).toMatch(/\/s █+ ◀ highest held/);
  expect(stdout).toMatch(/There it used \d\.\d\d cores and [1-9]\d+ MiB/);
  expect(stdout).toMatch(/with status 503/);
  const folder = scratch({ 'spillway.yaml': stdout.slice(stdout.indexOf('mode: ')) });
  expect(loadPolicy(`${folder}/spillway.yaml`).policy.limits).toMatchObject([
    { matches: [{ path: '/a' }], allow: { count: Math.ceil(knee / 2), windowMs: 1000 }, per: ['caller'] },
  ]);
  expect(output).toContain('is under --min 5000/s');
  expect(output).not.toContain('secret');
  expect(code).toBe(1);
});

test('stops at --max-rate, sends the request as asked, and passes --min', async () => {
  const seen = new Set();
  const { url } = await serve(async (request, response) => {
    seen.add(`${request.method} ${request.headers['x-a']} ${request.headers['x-b']} ${await text(request)}`);
    response.end();
  });
  const request = ['-X', 'put', '-H', 'x-a: 1', '-H', 'X-B:c: d', '-d', `@${scratch({ body: 'hi' })}/body`];
  const { code, stdout } = await capacity(url, ...QUICK, ...request, '--max-rate', '150/s', '--min', '120', '--json');

  expect(JSON.parse(stdout)).toMatchObject({
    kneePerSecond: 150,
    limitedBy: 'max-rate',
    passed: true,
    steps: [{ ratePerSecond: 100 }, { ratePerSecond: 150 }],
  });
  expect([...seen]).toEqual(['PUT 1 c: d hi']);
  expect(code).toBe(0);
});

test('stops at --max-time when the service never recovers', async () => {
  let count = 0;
  const { url } = await serve((request, response) => response.writeHead(++count > 13 ? 500 : 200).end());
  const { stdout } = await capacity(url, '--step', '200ms', '--latency', '50ms', '--from', '100', '--max-time', '4s');
  expect(stdout).toMatch(/No rate held[^]*reached --max-time[^]*with status 500/);
});

test.each([
  [['--from', '0'], /--from.*above zero/],
  [['--max-rate', '200k'], /--max-rate.*from 1 to 100000/],
  [['--max-time', '10'], /--max-time.*no unit/],
  [['--min', '500', '--max-rate', '100'], /--min cannot be reached/],
  [['-H', 'nameless'], /name: value/],
  [['--from', '100'], /With no load, the request was answered with status 404/],
])('%j is refused with its cause, before any load', async (args, message) => {
  let count = 0;
  const { url } = await serve((request, response) => (count++, response.writeHead(404).end()));
  const { code, output } = await capacity(url, ...args);
  expect(output).toMatch(message);
  expect(output).not.toMatch(/^\s+at /m);
  expect(code).not.toBe(0);
  expect(count).toBeLessThanOrEqual(1);
});
