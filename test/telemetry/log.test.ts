import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createReporter } from '../../src/telemetry/log.ts';
import { describeShedding } from '../../src/telemetry/sentence.ts';
import { root } from '../support/process.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { pool, snapshot } from './support.ts';

function setUp(log = {}) {
  const lines = [];
  const clock = new VirtualClock();
  const reporter = createReporter((line) => lines.push(line), clock);
  reporter.update({ log: { format: 'text', level: 'info', ...log } });
  return { lines, clock, reporter };
}

test('an event prints five lines at once, then one every ten seconds with the count that was held back', () => {
  const { lines, clock, reporter } = setUp();
  for (let count = 0; count < 100; count++) reporter.log('warn', 'noisy', 'again');
  reporter.log('warn', 'quiet', 'once');
  expect(lines).toEqual([...Array(5).fill('spillway: again\n'), 'spillway: once\n']);
  clock.advance(10_000);
  reporter.log('warn', 'noisy', 'again');
  reporter.log('warn', 'noisy', 'again');
  expect(lines.slice(6)).toEqual(['spillway: again (95 like this were not printed)\n']);
});

test.for([
  ['info', 3],
  ['warn', 2],
  ['silent', 0],
])('level %s prints %i of an info line, a warning and a fault', ([level, printed]) => {
  const { lines, reporter } = setUp({ level });
  reporter.log('info', 'a', 'a');
  reporter.log('warn', 'b', 'b');
  reporter.fault('c', new Error('c'));
  expect(lines).toHaveLength(printed);
  expect(reporter.faults()).toEqual({ c: 1 });
});

test('any message is one printable line, and JSON gives it back unchanged', () => {
  const unit = fc.oneof(
    fc.constantFrom('\n', '\r', '\x1b', '\x9b', '\u2028', '\u202e', '"', '\\'),
    fc.string({ unit: 'binary' }),
  );
  const property = fc.property(fc.string({ unit }), (message) => {
    const [plain, json] = ['text', 'json'].map((format) => {
      const { lines, reporter } = setUp({ format });
      reporter.log('warn', 'event', message);
      return lines[0];
    });
    for (const line of [plain, json]) expect(line).toMatch(/^[^\p{Cc}\u2028\u202e]*\n$/u);
    expect(JSON.parse(json)).toMatchObject({ level: 'warn', name: 'spillway', event: 'event', message });
  });
  fc.assert(property, { seed: 1 });
});

test('faults are all counted and the first of each stage is printed, whatever was thrown', () => {
  const { lines, reporter } = setUp();
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  for (const thrown of [new Error('first'), new Error('second')]) reporter.fault('classify', thrown);
  for (const [stage, thrown] of Object.entries({ bare: Object.create(null), proxy })) reporter.fault(stage, thrown);
  expect(reporter.faults()).toEqual({ classify: 2, bare: 1, proxy: 1 });
  expect(lines.filter((line) => line.includes('classify'))).toEqual([expect.stringContaining('Error: first at ')]);
});

test('the number of stages and the length of a line are bounded', () => {
  const { lines, reporter } = setUp();
  reporter.log('warn', 'long', 'x'.repeat(1e6));
  for (let count = 0; count < 10_000; count++) reporter.fault(`stage ${count}`, 'fault');
  expect(lines[0].length).toBeLessThan(4_100);
  expect(Object.keys(reporter.faults())).toHaveLength(201);
});

test('an app whose stderr has been closed carries on', async () => {
  const script = `process.stdin.on('end', () => http.createServer().listen(0, '127.0.0.1').unref() && setTimeout(console.log, 50, 'alive')).resume()`;
  const child = spawn(process.execPath, ['--require', 'spillway/register', '-e', script], { cwd: root });
  await once(child.stderr.destroy(), 'close');
  child.stdin.end();
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  expect({ output, code }).toEqual({ output: 'alive\n', code: 0 });
});

const reports = { reason: 'saturated', priority: 'low', gate: '/reports', limit: 14.2 };
const shared = [{ name: '/reports', kind: 'route', routes: ['/reports', '/a', '/b'] }];

test.for([
  ['Not shedding', {}],
  ['Shedding low: /reports is saturated, limit 14', { shedding: reports }],
  ['Shedding low: /reports (with 2 more routes) is saturated, limit 14', { shedding: reports, gates: shared }],
  ['Shadow mode would shed low: /reports is saturated, limit 14', { shedding: reports, mode: 'shadow' }],
  [
    'Shedding normal and low: the event loop is overloaded',
    { shedding: { reason: 'event-loop', priority: 'normal', gate: 'process' } },
  ],
  [
    'Shedding high and below: CPU is at its target, limit 0.6',
    { shedding: { reason: 'cpu', priority: 'high', gate: 'process', limit: 0.601 } },
  ],
])('%s', ([sentence, changes]) => {
  expect(describeShedding(snapshot(changes))).toBe(sentence);
});

test.for([
  ['db is full, 10 of 10; /reports/sales uses 61% of it', {}],
  ['db is full, 10 of 10', { inUse: 0, routes: [] }],
  ['db is full, 10 of 10', { routes: [{ route: '/idle', share: 0.001, usedMs: 1 }] }],
  ['db is full, 10 of 10', { kind: 'guard', routes: [] }, 'max-concurrency'],
  ['db is saturated, held to 6 of 10; /reports/sales uses 61% of it', { limit: 6.3 }],
  ['db is saturated, held to 14', { kind: 'host', size: undefined, limit: 14.2, routes: [] }],
  ['db is saturated', { kind: 'host', size: undefined, limit: undefined, routes: [] }],
  ['db is saturated, limit 14', { kind: 'inferred', size: undefined, limit: 14.2 }],
  ['db is still running work whose callers left, limit 14', { kind: 'guard' }, 'abandoned'],
])('of a resource: %s', ([cause, changes, reason = 'saturated']) => {
  const resources = [pool(), pool({ name: 'db', ...changes })];
  const shedding = { ...reports, gate: 'db', reason };
  expect(describeShedding(snapshot({ shedding, resources }))).toBe(`Shedding low: ${cause}`);
});
