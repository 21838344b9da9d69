import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DEFAULT_POLICY } from '../../src/policy/defaults.ts';
import { RouteNames } from '../../src/policy/route-names.ts';
import { Router } from '../../src/policy/router.ts';
import { limitNames, resolverOf } from './support.ts';

const matches = (match, line, headers) =>
  resolverOf({ routes: [{ match, priority: 'high' }] })(line, headers).priority === 'high';

describe('matching', () => {
  test.each([
    ['/a', ['/a', '/a?x=/b', 'POST /a', 'http://host/a?x'], ['/', '/ab', '/a/b', '/b?/a']],
    ['/', ['/', '/?a', 'http://host', 'http://host?a'], ['/a']],
    ['/a/*', ['/a/b', '/a/7'], ['/a', '/a/', '/a/b/c']],
    ['/a/:id/b', ['/a/1/b', '/a/x%20y/b'], ['/a/b', '/a/1/2/b']],
    ['/a/{id}', ['/a/1'], ['/a']],
    ['/a/**', ['/a', '/a/', '/a/b/c', '/a/b%2Fc', '/a/https://x'], ['/ab', '/b/a']],
    ['/**/edit', ['/edit', '/a/b/edit', '/edit/edit'], ['/edit/a']],
    ['/img/*.png', ['/img/a.png'], ['/img/a.jpg', '/img/a/b.png']],
    ['/café', ['/caf%C3%A9'], ['/cafe']],
    ['/a/', ['/a/'], ['/a/b']],
    ['GET /a', ['/a', 'HEAD /a'], ['POST /a']],
    ['HEAD /a', ['HEAD /a'], ['/a']],
    ['post, put /a', ['POST /a', 'PUT /a'], ['/a']],
    ['DELETE', ['DELETE /a/b'], ['/a']],
    ['* /a', ['/a', 'BREW /a'], ['/b']],
    ['*', ['/', '//', 'OPTIONS *'], []],
    ['/shop.Orders/*', ['POST /shop.Orders/Place'], ['POST /shop.Carts/Add']],
  ])('%s', (match, fitting, others) => {
    expect([...fitting, ...others].filter((line) => matches(match, line))).toEqual(fitting);
  });

  test.each([
    ['api.example.com', ['api.example.com', 'API.Example.com:8443', 'api.example.com.'], ['example.com', '']],
    ['api.example.com:8443', ['api.example.com:8443'], ['api.example.com', 'api.example.com:84']],
    ['*.example.com', ['a.example.com', 'a.b.example.com:80'], ['example.com', 'a.example.com.evil.test']],
    ['[::1]', ['[::1]:80', '[::1]'], ['[::2]']],
  ])('host %s', (host, fitting, others) => {
    for (const name of ['host', ':authority']) {
      expect([...fitting, ...others].filter((value) => matches({ host }, '/', { [name]: value }))).toEqual(fitting);
    }
  });

  test('every header must fit, and a star asks only that it is there', () => {
    const match = { header: { 'X-Plan': 'gold', authorization: '*', 'x-version': 2 } };
    const headers = { 'x-plan': 'gold', authorization: 'Bearer a', 'x-version': '2' };
    expect(matches(match, '/', headers)).toBe(true);
    for (const name of Object.keys(headers)) expect(matches(match, '/', { ...headers, [name]: undefined })).toBe(false);
  });

  test('the first route applies, and every limit', () => {
    const resolve = resolverOf({
      routes: [
        { match: { path: '/a/**', header: { 'x-plan': 'free' } }, priority: 'low' },
        { match: '/a/**', priority: 'high' },
        { match: '/a/b', priority: 'critical' },
      ],
      limits: ['/**', '/b', '/a/*'].map((match) => ({ match, allow: '1/s' })),
    });
    expect(resolve('/a/b').priority).toBe('high');
    expect(resolve('/a/b', { 'x-plan': 'free' }).priority).toBe('low');
    expect(limitNames(resolve('/a/b'))).toEqual(['/**', '/a/*']);
  });

  test('an identifier that a rule names is matched, although its route is shared', () => {
    const resolve = resolverOf({ routes: [{ match: '/users/42', priority: 'high' }] });
    expect([resolve('/users/41').priority, resolve('/users/42').priority]).toEqual([undefined, 'high']);
    expect(resolve('/users/42').route).toBe(resolve('/users/41').route);
  });

  test('requests alike share one resolution', () => {
    const resolve = resolverOf({ routes: [{ match: { path: '/users/*', header: { a: 'b' } }, priority: 'low' }] });
    expect(resolve('/users/1?x', { a: 'b' })).toBe(resolve('/users/2', { a: 'b' }));
    expect(resolve('/users/1', { a: 'c' })).toBe(resolve('/users/2', { a: 'd' }));
  });

  test('answers stay right when the caches overflow', () => {
    const names = Array.from({ length: 16 }, (_, bit) => `h${bit}`);
    const resolve = resolverOf({
      limits: names.map((name) => ({ name, match: { header: { [name]: '1' } }, allow: '1/s' })),
    });
    for (let bits = 0; bits < 30_000; bits++) {
      const sent = names.filter((_, bit) => (bits >> bit) & 1);
      const found = limitNames(resolve(`/a/${bits}`, Object.fromEntries(sent.map((name) => [name, '1']))));
      if (found.join() !== sent.join()) expect(found).toEqual(sent);
    }
  });

  test('agrees with regular expressions on random policies', () => {
    const segments = (parts) => fc.array(fc.constantFrom(...parts), { maxLength: 4 });
    const patterns = fc.array(segments(['a', 'b', '7', '*', '**', 'a*', '8*']), { maxLength: 8 });
    const asRegExp = (pattern) =>
      new RegExp(
        `^${pattern.map((part) => (part === '**' ? '(/[^/]+)*' : `/${part.replace('*', '[^/]*')}`)).join('')}$`,
      );
    fc.assert(
      fc.property(patterns, fc.array(segments(['a', 'b', 'ab', '7', '8', '9']), { minLength: 10 }), (rules, paths) => {
        const named = rules.map((rule, at) => ({ name: `r${at}`, match: `/${rule.join('/')}` }));
        const resolve = resolverOf({ routes: named, limits: named.map((rule) => ({ ...rule, allow: '1/s' })) });
        for (const path of paths) {
          const text = path.map((part) => `/${part}`).join('');
          const expected = named.filter((_, at) => asRegExp(rules[at]).test(text)).map(({ name }) => name);
          // Often enough for its shape to be cached, so that later paths test the cache.
          for (let repeat = 0; repeat < 20; repeat++) resolve(`${text || '/'}?${repeat}`);
          expect(limitNames(resolve(text || '/'))).toEqual(expected);
          expect(resolve(text || '/').rule?.name).toBe(expected[0]);
        }
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

describe('other spellings', () => {
  const spellings = (word) => [
    `/${word.toUpperCase()}`,
    `/${word}/`,
    `//${word}`,
    `/./${word}`,
    `/x/../${word}`,
    `/x/%2E%2e/${word}`,
    `/x/..;/${word}`,
    `/x\\..\\${word}`,
    `/x%2f..%2f${word}`,
    `//host/${word}`,
    `/${word};a=b`,
    `/${word};/x`,
    `/%${word.charCodeAt(0).toString(16)}${word.slice(1)}`,
  ];
  const resolve = resolverOf({
    routes: [
      { match: '/status', priority: 'exempt' },
      { match: '/checkout/**', priority: 'critical' },
      { match: '/reports', priority: 'low', maxConcurrency: 2 },
      { match: '/poll', priority: 'high', longLived: true, maxConcurrency: 9 },
    ],
    limits: [
      { name: 'login', match: '/login', allow: '5/min' },
      { name: 'all', allow: '100/s' },
    ],
  });

  test.each([...spellings('login'), '/login#x', 'HTTP://user@host:80/login'])('a limit applies to %s', (target) => {
    expect(limitNames(resolve(target))).toEqual(['login', 'all']);
  });

  test.each(spellings('reports'))('a low class and a cap apply to %s', (target) => {
    expect(resolve(target)).toMatchObject({ priority: 'low', rule: { name: '/reports', maxConcurrency: 2 } });
  });

  test.each([...spellings('status'), ...spellings('health')])('%s is not exempt', (target) => {
    expect(resolve(target)).toMatchObject({ priority: undefined, probe: false, limits: [{ name: 'all' }] });
  });

  test.each(spellings('poll'))('%s keeps the cap of its rule, and no privilege', (target) => {
    expect(resolve(target)).toMatchObject({ priority: undefined, rule: { maxConcurrency: 9, longLived: false } });
  });

  test('a path cannot borrow the class of a prefix that it leaves', () => {
    for (const dots of ['..', '%2e%2e', '.%2E', '..;', 'a/../..']) {
      expect(resolve(`/checkout/${dots}/other`).priority).toBeUndefined();
      expect(resolve(`/checkout/${dots}/reports`).priority).toBe('low');
    }
  });

  test('a spelling cannot escape a low catch-all through an earlier rule', () => {
    const routes = [{ match: '/search' }, { match: '/**', priority: 'low' }];
    expect(resolverOf({ routes })('/search').priority).toBeUndefined();
    expect(resolverOf({ routes })('/SEARCH').priority).toBe('low');
  });

  test.each(['FREE', 'paid, free', ['free', 'free']])('a header of %j restricts, but gives no privilege', (value) => {
    const match = { header: { 'x-plan': 'free' } };
    expect(resolverOf({ routes: [{ match, priority: 'low' }] })('/', { 'x-plan': value }).priority).toBe('low');
    expect(matches(match, '/', { 'x-plan': value })).toBe(false);
  });

  test('where the target and the Host header disagree, both restrict and neither privileges', () => {
    const hosts = ['a.test', 'b.test'];
    const byHost = resolverOf({
      routes: hosts.map((host) => ({ match: { host }, priority: 'critical' })),
      limits: hosts.map((host) => ({ name: host, match: { host }, allow: '1/s' })),
    });
    expect(byHost('http://a.test/', { host: 'a.test' }).priority).toBe('critical');
    expect(byHost('http://a.test/', { host: 'b.test' }).priority).toBeUndefined();
    expect(limitNames(byHost('http://a.test/', { host: 'b.test' }))).toEqual(hosts);
  });
});

describe('probes and preflights', () => {
  const policy = { routes: [{ match: '/**', priority: 'low', maxConcurrency: 1 }], limits: [{ allow: '1/s' }] };
  const resolve = resolverOf(policy);

  test.each(['/health', 'HEAD /healthz', '/livez?verbose', '/readyz', 'POST /grpc.health.v1.Health/Check'])(
    '%s is exempt from rules and limits',
    (line) => expect(resolve(line)).toMatchObject({ probe: true, priority: 'exempt', rule: undefined, limits: [] }),
  );

  test.each(['POST /health', '/health/x', '/healthy', '/api/health', '/x?/health'])('%s is no probe', (line) => {
    expect(resolve(line, { 'user-agent': 'kube-probe/1.30' })).toMatchObject({ probe: false, priority: 'low' });
  });

  test('a rule that spells out the path of a probe takes it over', () => {
    const taken = resolverOf({ ...policy, routes: [{ match: '/health', priority: 'low' }] })('/health');
    expect(taken).toMatchObject({ probe: false, priority: 'low', limits: [{ name: '/**' }] });
  });

  test('a preflight spends only the limits that name OPTIONS', () => {
    const limited = resolverOf({ limits: [{ allow: '1/s' }, { match: 'OPTIONS', allow: '9/s' }] });
    const headers = { origin: 'https://a.test', 'access-control-request-method': 'POST' };
    expect(limitNames(limited('OPTIONS /a', headers))).toEqual(['OPTIONS /**']);
    expect(limitNames(limited('OPTIONS /a'))).toEqual(['/**', 'OPTIONS /**']);
    expect(limitNames(limited('POST /a', headers))).toEqual(['/**']);
  });
});

test('no request makes it throw, or is changed', () => {
  const pieces = [
    '/',
    '//',
    '%',
    '%2f',
    '%c3',
    '%ed%a0%80',
    '%F4%90',
    '%e2%82%ac',
    '..',
    ';',
    '\\',
    '?',
    '#',
    'a',
    '\ud800',
  ];
  const text = fc.oneof(
    fc.string({ unit: fc.constantFrom(...pieces, 'http://', '*', ',') }),
    fc.string({ unit: 'binary' }),
  );
  const value = fc.oneof(text, fc.array(text), fc.constant(undefined));
  const headers = fc.dictionary(fc.constantFrom('host', ':authority', 'constructor', 'origin'), value);
  const match = { path: '/**/a*', host: '*.a', header: { constructor: 'a*' } };
  const router = new Router(
    { ...DEFAULT_POLICY, limits: [{ name: 'a', matches: [match], except: [], allow: {} }] },
    new RouteNames(),
  );
  fc.assert(
    fc.property(
      fc.record({ method: fc.oneof(text, fc.constant('GET')), url: text, headers }, { requiredKeys: ['headers'] }),
      (request) => {
        Object.freeze(request.headers);
        expect(router.resolve(Object.freeze(request)).route.name.length).toBeLessThan(140);
      },
    ),
    { seed: 2, numRuns: 5000 },
  );
});
