import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { loadPolicy } from '../../src/config/load.ts';
import { loadPushedPolicy } from '../../src/config/pushed.ts';

const OWN = {
  redis: '${REDIS_URL}',
  routes: [{ match: '/a', whenBusy: { redirect: 'https://spare.example/' } }],
  limits: [{ allow: '${RATE}' }],
};
const push = (policy, own = OWN) => loadPushedPolicy(JSON.stringify(policy), 'pushed', loadPolicy(own)).policy;
const redirecting = (redirect) => ({ routes: [{ match: '/b', whenBusy: { redirect } }] });

beforeEach(() => {
  const variables = { REDIS_URL: 'redis://:s3cret@own:1', RATE: '7/s', TOKEN: 's3cret', SPILLWAY_CLASS: 'high' };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
});
afterEach(() => vi.unstubAllEnvs());

test("redis, follow and admin stay the instance's own, and their variables are not read", () => {
  const pushed = { Redis: 'redis://other/${UNSET}', follow: 'other', ADMIN: { port: 1, host: '0.0.0.0' } };
  const policy = push({ ...pushed, limits: [{ allow: '1/s', shared: true }] });
  expect(policy).toMatchObject({ redis: { url: 'redis://:s3cret@own:1' }, follow: undefined, admin: undefined });
  expect(policy.limits[0].shared).toBe(true);
  expect(push({}, { ...OWN, admin: { port: 2 } }).admin.port).toBe(2);
});

test('a variable serves at its own key, and a SPILLWAY_ one wherever clients cannot see it', () => {
  const policy = push({
    routes: [{ match: '/b', priority: '${SPILLWAY_CLASS}' }],
    limits: [{ allow: '1/s' }, { match: '/b', allow: '${RATE}' }],
  });
  expect(policy.routes[0].priority).toBe('high');
  expect(policy.limits[1].allow).toMatchObject({ count: 7 });
});

test.each([
  { caller: { header: '${TOKEN}' } },
  { mode: '${UNSET:-shadow}' },
  { '${TOKEN}': 1 },
  { limits: [{ name: '${REDIS_URL}', allow: '1/s' }] },
  { limits: [{ Name: '${SPILLWAY_CLASS}', allow: '1/s' }] },
  { limits: [{ match: { host: '${SPILLWAY_CLASS}' }, allow: '1/s' }] },
  { refusals: { 503: { body: '${SPILLWAY_CLASS}' } } },
  redirecting('/busy?${env:TOKEN}'),
  redirecting('/busy?${SPILLWAY_CLASS}'),
])('refuses the variable in %j', (policy) => {
  expect(() => push(policy)).toThrow(/only if the instance's own policy uses it at the same key/);
  expect(() => push(policy)).not.toThrow(/s3cret/);
});

test('a key that is spelt by variables cannot stand for admin', () => {
  expect(push({ 'ad${SPILLWAY_UNSET:-min}': { port: 1 } }).admin).toBeUndefined();
});

test.each(['/busy', 'https://spare.example/other'])('may redirect to %s', (target) => {
  expect(push(redirecting(target)).routes[0].whenBusy).toEqual({ redirect: target });
});

test.each(['https://new.example', 'http://spare.example', '/.//new.example', '/\\new.example'])(
  'may not redirect to %s',
  (target) => expect(() => push(redirecting(target))).toThrow(/may redirect only/),
);

test("a refusal may set its body, but headers only as the instance's own policy does", () => {
  const page = { body: '<p>Busy</p>', headers: { 'content-type': 'text/html' } };
  const own = { ...OWN, refusals: { 503: page } };
  expect(push({ refusals: { 429: { body: 'Slow down' }, 503: page } }, own).refusals[429].body).toBe('Slow down');
  const limits = [{ allow: '1/s', refusal: { ...page, body: '<script></script>' } }];
  expect(() => push({ limits }, own)).toThrow(/limits\[0\]\.refusal: A pushed refusal may set headers only/);
});
