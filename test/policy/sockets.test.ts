// Identity and matching as a client meets them, through the real agent.
import { expect, test } from 'vitest';
import { startEcho } from '../config/support.ts';

const once = (match, per = 'all') => ({ match, per, allow: '1/h', algorithm: 'sliding-log' });
const via = (path, chain) => [path, { 'x-forwarded-for': chain }];

test('behind a trusted proxy', async () => {
  const limits = [once('/a', 'ip'), once('/b', 'ip'), once('/c', 'ip'), once('/key', { header: 'x-api-key' })];
  const { send, statuses } = await startEcho({ trustedProxies: 'loopback', limits });

  const varied = ['1.1.1.1, 198.51.100.7', '2.2.2.2, 198.51.100.7', '198.51.100.8'];
  expect(await statuses(...varied.map((chain) => via('/a', chain)))).toEqual([200, 429, 200]);

  const spelt = ['1.2.3.4', '::ffff:1.2.3.4', '::FFFF:102:304', '1.2.3.4:80'];
  expect(await statuses(...spelt.map((chain) => via('/b', chain)))).toEqual([200, 429, 429, 429]);

  const subnet = ['2001:db8:0:100::1', '2001:DB8:0:1ff::2', '2001:db8:0:200::1'];
  expect(await statuses(...subnet.map((chain) => via('/c', chain)))).toEqual([200, 429, 200]);

  const keyless = ['1.1.1.1', '1.1.1.1', '2.2.2.2'].map((chain) => via('/key', chain));
  expect(await statuses(...keyless, ['/key', { 'x-api-key': '1.1.1.1' }])).toEqual([200, 429, 200, 200]);

  expect((await send('/', { 'spillway-priority': 'high' })).priority).toBe('high');
  expect(await send('/', { 'grpc-timeout': '0m' })).toMatchObject({ status: 503, reason: 'deadline' });
  const skewed = [0, -3_600_000, 3_600_000, -7_200_000].map((ms) => ['/', { 'x-request-start': `${Date.now() + ms}` }]);
  expect(await statuses(...skewed)).toEqual([200, 200, 200, 200]);
});

test('an untrusted peer gains nothing from its headers', async () => {
  const { send, statuses } = await startEcho({ trustedProxies: '10.0.0.0/8', limits: [once('/a', 'ip')] });
  expect(await statuses(via('/a', '1.1.1.1'), via('/a', '2.2.2.2'))).toEqual([200, 429]);
  const claims = { 'spillway-priority': 'critical', 'grpc-timeout': '0m' };
  expect(await send('/', claims)).toMatchObject({ status: 200, priority: 'normal' });
});

test('a limit covers every spelling, and a privilege only one', async () => {
  const routes = [{ match: '/pay/**', priority: 'critical' }];
  const { send, statuses } = await startEcho({ routes, limits: [once('/login')] });
  const spellings = ['/LOGIN', '/login/', '//login', '/%6cogin', '/pay/../login', 'http://127.0.0.1/login'];
  expect(await statuses('/login', ...spellings)).toEqual([200, ...spellings.map(() => 429)]);
  const answers = await Promise.all(['/pay/now', '/PAY/now', '/pay/../other'].map((path) => send(path)));
  expect(answers.map(({ priority }) => priority)).toEqual(['critical', 'normal', 'normal']);
});

test('a preflight and probes spend nothing, and a listed origin can read a refusal', async () => {
  const origin = 'https://app.example.com';
  const { send, statuses } = await startEcho({ corsOrigins: origin, limits: [once('/**')] });
  const preflight = ['OPTIONS /a', { origin, 'access-control-request-method': 'POST' }];
  expect(await statuses('/healthz', preflight, ['POST /a', { origin }], preflight, '/healthz')).toEqual(
    Array(5).fill(200),
  );
  const { status, responseHeaders } = await send('POST /a', { origin });
  expect([status, responseHeaders['access-control-allow-origin']]).toEqual([429, origin]);
  const stranger = await send('POST /a', { origin: 'https://other.example.com' });
  expect(stranger.responseHeaders['access-control-allow-origin']).toBeUndefined();
});

test('a malformed request reaches the app unchanged', async () => {
  const { send } = await startEcho({
    trustedProxies: 'loopback',
    routes: [{ match: { path: '/**/a*', host: '*.test' }, priority: 'low' }],
    limits: [{ allow: '1000/s', per: 'ip' }],
  });
  const headers = {
    host: '[::zz]:port',
    baggage: '%;=,=',
    'x-forwarded-for': ',,[,999.1.1.1',
    'x-request-start': 't=1e999',
    'x-envoy-expected-rq-timeout-ms': 'NaN',
    'grpc-timeout': '-1S',
    'spillway-priority': '__proto__',
  };
  for (const url of ['/%', '/%c3%28/a', '/%00', '//', '/../..', '/a\\b', 'http://[/a', `/${'a/'.repeat(4000)}`]) {
    const answer = await send(url, headers);
    expect(answer).toMatchObject({ status: 200, url, headers });
    expect(answer.faults).toEqual({});
  }
});
