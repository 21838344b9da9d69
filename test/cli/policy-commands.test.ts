import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../config/support.ts';
import { root, scratch } from '../support/process.ts';

const POLICY = `trustedProxies: [10.0.0.0/8]
caller: { header: x-api-key }
routes:
  - match: POST /checkout/**
    priority: critical
  - match: POST /checkout/gift
    priority: low
limits:
  - name: keys
    allow: 100/min
    per: caller
    cost: [{ match: /checkout/**, cost: 5 }]
    overrides: [{ keys: [gold-0123456789abcdef], allow: 1000/min }]
`;

function inFolder(policy = POLICY) {
  const cwd = scratch({ 'spillway.yaml': policy });
  return (...args) => runCli(args, { cwd });
}
const parsed = ({ code, output }) => ({ code, ...JSON.parse(output) });

test('help, the version and wrong usage', async () => {
  const [help, version, unknown, bare] = await Promise.all(
    [['--help'], ['--version'], ['chekc'], []].map((args) => runCli(args)),
  );
  for (const command of ['check', 'explain', 'push', 'capacity', 'demo'])
    expect(help.output).toContain(`  ${command} `);
  expect(version.output.trim()).toBe(JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).version);
  expect(unknown.output).toContain('Did you mean check?');
  expect([help.code, version.code, unknown.code, bare.code]).toEqual([0, 0, 2, 2]);
});

test('check warns of a rule that can never match, and fails for it only when strict', async () => {
  const cli = inFolder();
  const [plain, strict] = await Promise.all([cli('check'), cli('check', 'spillway.yaml', '--strict', '--json')]);
  expect(plain.code).toBe(0);
  expect(plain.output).toMatch(/^warning: spillway\.yaml:6: routes\[1\]: It can never match: "POST \/checkout\/\*\*"/);
  expect(parsed(strict)).toMatchObject({ code: 1, valid: true, warnings: [{ line: 6, key: 'routes[1]' }] });
});

test('check fails on a bad or missing file, whatever SPILLWAY_MODE says', async () => {
  const cwd = scratch({ 'bad.yaml': '\nmode: of' });
  const check = (...args) => runCli(['check', ...args], { cwd, env: { SPILLWAY_MODE: 'off' } });
  const [text, json, missing, none] = await Promise.all([
    check('bad.yaml'),
    check('bad.yaml', '--json'),
    check('x.yaml'),
    check('--json'),
  ]);
  expect(text).toEqual({ code: 1, output: 'bad.yaml:2: mode: "of" is not known. Did you mean "off"?\n' });
  expect(parsed(json)).toMatchObject({ code: 1, valid: false, problems: [{ line: 2, key: 'mode' }] });
  expect(missing).toEqual({ code: 1, output: 'x.yaml: There is no such file.\n' });
  expect(parsed(none)).toMatchObject({ code: 1, error: expect.stringContaining('No policy file') });
});

test('explain shows the class, the caller and the limits', async () => {
  const cli = inFolder();
  const explain = (...args) => cli('explain', 'spillway.yaml', ...args);
  const forwarded = ['-H', 'X-Forwarded-For: 198.51.100.7', '-H', 'spillway-priority: high'];
  const [keyed, trusted, direct, untrusted, malformed] = await Promise.all([
    explain('POST /checkout/7', '-H', 'x-api-key: gold-0123456789abcdef', '--json'),
    explain('GET', '/a', ...forwarded, '--from', '10.0.0.1', '--json'),
    explain('GET /a', '-H', 'spillway-priority: high', '--from', '10.0.0.1', '--json'),
    explain('post /CHECKOUT', ...forwarded, '-H', 'X-Request-Start: t=1700000000'),
    explain('checkout'),
  ]);
  expect(parsed(keyed)).toMatchObject({
    route: 'POST /checkout/:id',
    priority: 'critical',
    rule: { line: 4 },
    caller: 'x-api-key: gold…',
    limits: [{ name: 'keys', line: 9, allow: '1000/min', cost: 5 }],
  });
  expect(keyed.output).not.toContain('0123456789');
  expect(parsed(trusted)).toMatchObject({ priority: 'normal', trustedCaller: false, caller: '198.51.100.7' });
  expect(parsed(direct)).toMatchObject({ priority: 'high', priorityFrom: 'header' });
  expect(untrusted.output).toContain('spillway-priority: 127.0.0.1 is not in trustedCallers');
  expect(untrusted.output).toMatch(/Class +normal/);
  expect(untrusted.output).toContain('keys (line 9): 100/min for 127.0.0.1, token-bucket, costs 5');
  expect(untrusted.output).toContain('x-request-start: 127.0.0.1 is not in trustedProxies');
  expect(malformed.code).toBe(2);
});

test('push says what it lacks', async () => {
  const [noRedis, empty] = await Promise.all([inFolder()('push'), inFolder('')('push')]);
  expect(noRedis).toMatchObject({ code: 1, output: expect.stringContaining('names no Redis') });
  expect(empty).toMatchObject({ code: 1, output: expect.stringContaining('It is empty') });
});

test('explain knows exceptions, compound keys, outcomes, calendars and what the app would say', async () => {
  const cli = inFolder(`trustedProxies: { hops: 2 }
refusals: { 503: { body: Busy } }
limits:
  - { name: login, match: [POST /login, POST /signup], allow: 5/min, per: [ip, { query: tenant }], count: failures, blockFor: 15min }
  - { name: pages, except: POST /**, allow: 5/s, per: { cookie: sid } }
  - { name: plan, allow: 100/month, algorithm: calendar-window, timeZone: europe/paris, per: [caller, route] }
`);
  const from = ['-H', 'x-forwarded-for: 1.1.1.1, 198.51.100.7, 34.1.1.1'];
  const [post, get, bad] = await Promise.all([
    cli(
      'explain',
      'spillway.yaml',
      'POST /signup?tenant=acme',
      ...from,
      '--caller',
      'ann',
      '--quota',
      'plan=900/month',
    ),
    cli('explain', 'spillway.yaml', '/', '-H', 'cookie: sid=0123456789abcdef'),
    cli('explain', 'spillway.yaml', '/', '--quota', 'plan=gold'),
  ]);
  expect(post.output.split('\n').filter((line) => /^(Limit|Refusals)/.test(line))).toEqual([
    'Limit      login (line 4): 5/min for 198.51.100.7 and query tenant: acme, token-bucket, counts failures only, blocks for 15min',
    'Limit      pages (line 5): not counted, by "except"',
    'Limit      plan (line 6): 900/month for ann and POST /signup, calendar-window in Europe/Paris',
    'Refusals   the policy sets the answer for 503',
  ]);
  expect(get.output).toContain('5/s for cookie sid: 0123…,');
  expect(bad).toMatchObject({ code: 1, output: expect.stringContaining('"gold" is not a rate') });
});
