import { expect, test } from 'vitest';
import { loadPolicy } from '../../src/config/load.ts';
import { reviewPolicy } from '../../src/policy/review.ts';

const warningsOf = (policy) => reviewPolicy(loadPolicy(policy).policy).map(({ path }) => path.join(' '));
const lastIsDead = (matches) =>
  warningsOf({ routes: matches.map((match) => ({ match, priority: 'low' })) }).includes(`routes ${matches.length - 1}`);

test.each([
  [['/a', '/a']],
  [['/a/**', 'POST /a/b/*']],
  [['/a/:id', '/a/*.png']],
  [['/**/b', '/a/**/b']],
  [['GET /a', 'HEAD /a']],
  [['GET /a', 'POST /a', 'GET,POST /a']],
  [[{ host: '*.a.test' }, { host: 'b.a.test:80', path: '/a' }]],
  [[{ header: { a: '*' } }, { header: { a: '1', b: '2' } }]],
])('the last of %j can never match', (matches) => expect(lastIsDead(matches)).toBe(true));

test.each([
  [['/a/b', '/a/**']],
  [['/a/*', '/a/**']],
  [['/a/*/**', '/a/**']],
  [['/a/*.png', '/a/*']],
  [['GET /a', '/a']],
  [['HEAD /a', 'GET /a']],
  [['GET /a', 'GET,POST /a']],
  [[{ host: 'a.test:80' }, { host: 'a.test' }]],
  [[{ header: { a: '1' } }, { header: { a: '*' } }]],
  [[{ header: { a: '*' } }, '/a']],
])('the last of %j can match', (matches) => expect(lastIsDead(matches)).toBe(false));

test('a limit on exempt requests or on a probe never applies', () => {
  const limits = ['/status/a', 'GET /health', '/**', 'POST /health'].map((match) => ({ match, allow: '1/s' }));
  const exempt = { match: '/status/**', priority: 'exempt' };
  expect(warningsOf({ routes: [exempt], limits })).toEqual(['limits 0', 'limits 1']);
  const takenBack = ['POST /status/a', '/health'].map((match) => ({ match, priority: 'low' }));
  expect(warningsOf({ routes: [...takenBack, exempt], limits })).toEqual([]);
});

test.each(['/users/[id]', '/[...slug]/edit', '/users/<int:id>', '/{*splat}', '/a,/b', '/a,', '/a;', '/caf\ufffd'])(
  '%s would match only itself',
  (match) => {
    expect(warningsOf({ routes: [{ match }], limits: [{ match, allow: '1/s' }] })).toEqual(['routes 0', 'limits 0']);
  },
);

test.each(['/users/{id}', '/pages/[id].js', '/at/1,2', '/café'])('%s is an ordinary path', (match) => {
  expect(warningsOf({ routes: [{ match }] })).toEqual([]);
});

test('settings with no effect, and trust in everyone', () => {
  const routes = [
    { match: '/a', priority: 'exempt', maxConcurrency: 2 },
    { match: '/health', maxConcurrency: 2 },
  ];
  expect(warningsOf({ routes, trustedProxies: '0.0.0.0/0' })).toEqual(['routes 0', 'routes 1', 'trustedProxies']);
});

test.each([
  [{ match: ['/a', '/static/a.js'], except: '/static/**' }, /^Its match "\/static\/a.js" never applies: "except"/],
  [{ match: '/a/**', except: ['GET /a/**', '/a/*'] }, undefined],
  [{ match: ['/a', '/healthz'] }, /^Its match "\/healthz" never applies to a health probe/],
  [{ except: '/files/[name]' }, /brackets/],
  [{ blockFor: '1h' }, /have everyone blocked/],
  [{ blockFor: '1h', per: ['route', 'ip'] }, undefined],
])('the limit %j', (limit, warning) => {
  const warnings = reviewPolicy(loadPolicy({ limits: [{ allow: '1/s', ...limit }] }).policy);
  expect(warnings.map(({ message }) => message)).toEqual(warning ? [expect.stringMatching(warning)] : []);
});
