import { expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { isIdentifier } from '../../src/policy/identifiers.ts';
import { MOST_ROUTES, RouteNames } from '../../src/policy/route-names.ts';
import { resolverOf } from './support.ts';

const LETTERS = 'abcdefghijklmnopqrstuvwxyz';

function namer() {
  const resolve = resolverOf();
  const routes = new Set();
  const nameOf = (line) => {
    const { route } = resolve(line);
    routes.add(route);
    return route.name;
  };
  const settledName = (line) => Array.from({ length: 20 }, () => nameOf(line)).at(-1);
  return { nameOf, settledName, routes };
}

function texts(seed, alphabet = LETTERS) {
  const random = seededRandom(seed);
  return (length) => Array.from({ length }, () => alphabet[Math.floor(random() * alphabet.length)]).join('');
}

test.each([
  ['/', '/'],
  ['/search?q=secret', '/search'],
  ['HEAD /users/42/orders/7', '/users/:id/orders/:id'],
  ['POST /orders', 'POST /orders'],
  ['BREW /pot', 'OTHER /pot'],
  ['/LOGIN/', '/login'],
  ['/o/3f2504e0-4f89-11d3-9a0c-0305e82c3301', '/o/:id'],
  ['/o/507f1f77bcf86cd799439011', '/o/:id'],
  ['/o/deadbeefcafe', '/o/:id'],
  ['/o/01ARZ3NDEKTSV4RRFFQ69G5FAV', '/o/:id'],
  ['/o/order-7', '/o/:id'],
  ['/o/2026-01-31', '/o/:id'],
  ['/o/ann@example.com', '/o/:id'],
  ['/o/ann%40example.com', '/o/:id'],
  ['/o/%3Cscript%3E', '/o/:id'],
  ['/o/how-to-boil-an-egg', '/o/:id'],
  ['/o/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln', '/o/:id'],
  ['/cart;jsessionid=ABC', '/cart'],
  ['/api/v1beta2/oauth2/2fa/line-items/index.html', '/api/v1beta2/oauth2/2fa/line-items/index.html'],
  ['/.well-known/openid-configuration', '/.well-known/openid-configuration'],
  ['/subscriptions/notifications/getUserById', '/subscriptions/notifications/getUserById'],
  ['/%E5%95%86%E5%93%81', '/商品'],
  ['POST /google.pubsub.v1.Publisher/ListTopicSnapshots', 'POST /google.pubsub.v1.Publisher/ListTopicSnapshots'],
  ['POST /acme.v1beta2.S3Service/GetV21', 'POST /acme.v1beta2.S3Service/GetV21'],
  ['/o/pk.Xk29fjWq81LmZp', '/o/:id'],
  ['/a'.repeat(1000), '/a/a/a/a/a/a/a/a/**'],
])('%s is named %s', (line, name) => expect(namer().nameOf(line)).toBe(name));

test.each([
  ['hex', '0123456789abcdef', 16, 0],
  ['base62', `${LETTERS}${LETTERS.toUpperCase()}0123456789`, 16, 10],
  ['base64url', `${LETTERS}${LETTERS.toUpperCase()}0123456789-_`, 32, 1],
  ['base36', `${LETTERS}0123456789`, 20, 5],
  ['lower-case', LETTERS, 32, 0],
])('random %s tokens are identifiers', (_, alphabet, length, mostMissed) => {
  const token = texts(1, alphabet);
  const missed = Array.from({ length: 2000 }, () => token(length)).filter((text) => !isIdentifier(text));
  expect(missed.length, missed.join()).toBeLessThanOrEqual(mostMissed);
});

test('paths under one rule are different routes, and survive a reload', () => {
  const names = new RouteNames();
  const before = resolverOf({ routes: [{ match: '/critical/**', priority: 'critical' }] }, names);
  const routes = ['/critical/a', '/critical/b'].map((path) => before(path).route);
  expect(routes.map(({ name }) => name)).toEqual(['/critical/a', '/critical/b']);
  expect(resolverOf({}, names)('/critical/b').route).toBe(routes[1]);
});

test('slugs collapse, and what follows them is still told apart', () => {
  const { nameOf, routes } = namer();
  const word = texts(2);
  for (let count = 0; count < 10_000; count++) nameOf(`/users/${word(7)}`);
  expect([nameOf('/users/zed'), nameOf('/users/zed/posts')]).toEqual(['/users/*', '/users/*/posts']);
  expect(routes.size).toBeLessThan(40);
});

test('an API with sixty resources gets sixty routes', () => {
  const { settledName } = namer();
  const word = texts(3);
  const paths = Array.from({ length: 60 }, () => `/api/x${word(6)}`);
  expect(paths.map(settledName)).toEqual(paths);
});

test('popular values cannot take every name', () => {
  const { settledName } = namer();
  const word = texts(4);
  for (let user = 0; user < 200; user++) {
    const name = word(7);
    for (const page of 'abcdefghij') settledName(`/users/${name}/${page}`);
  }
  expect(settledName('POST /checkout')).toBe('POST /checkout');
});

test.each([
  ['random words', (word) => `/${word(6)}`],
  ['deep paths', (word) => `/${word(1)}/${word(1)}/${word(1)}/${word(1)}`],
  ['paths under real ones', (word) => `/api/${word(1) < 'n' ? '' : 'users/'}${word(6)}`],
  ['many methods', (word) => `${['GET', 'POST', 'PUT', 'PATCH'][word(1).charCodeAt(0) % 4]} /${word(2)}/${word(4)}`],
])('real routes keep and gain names through a scan of 100,000 %s', (_, junk) => {
  const { nameOf, settledName, routes } = namer();
  const word = texts(5);
  const before = ['/api/users', 'POST /login'];
  const during = ['/api/orders', 'POST /checkout'];
  const after = ['/api/users/avatar', '/reports/daily'];
  before.forEach(nameOf);
  for (let count = 0; count < 100_000; count++) {
    nameOf(junk(word));
    if (count > 50_000 && count % 100 === 0) during.forEach(nameOf);
  }
  expect([...before, ...during].map(nameOf)).toEqual([...before, ...during]);
  expect(after.map(settledName)).toEqual(after);
  expect(routes.size).toBeLessThan(250);
});

test('ids stay dense and bounded when every path recurs', () => {
  const { nameOf, routes } = namer();
  const word = texts(6);
  for (let count = 0; count < 2000; count++) {
    const path = `/${word(5)}/${word(5)}`;
    for (let repeat = 0; repeat < 10; repeat++) nameOf(path);
  }
  nameOf('PUT /');
  expect([...routes].map(({ id }) => id).sort((a, b) => a - b)).toEqual([...Array(MOST_ROUTES).keys()]);
  expect(new Set([...routes].map(({ name }) => name)).size).toBe(MOST_ROUTES);
});
