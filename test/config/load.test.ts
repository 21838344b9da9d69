import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { loadPolicy, loadPolicyUpdate } from '../../src/config/load.ts';
import { PolicyError } from '../../src/config/policy-error.ts';
import { DEFAULT_POLICY } from '../../src/policy/defaults.ts';
import { root, scratch } from '../support/process.ts';

afterEach(() => void vi.unstubAllEnvs());

const read = (text) => loadPolicyUpdate(text, 'p.yaml').policy;
const readFile = (contents) => loadPolicy(join(scratch({ 'p.yaml': contents }), 'p.yaml')).policy;

function faultOf(load) {
  try {
    load();
  } catch (error) {
    expect(error).toBeInstanceOf(PolicyError);
    return error.message;
  }
  throw new Error('It loaded.');
}

const YAML = `mode: shadow
targets: { eventLoopLag: 20ms, cpu: 600m, memory: 512MiB }
queue: { maxWait: 2s }
trustedProxies: [10.0.0.0/8]
corsOrigins: [https://app.example.com]
routes:
  - match: POST /checkout/**
    priority: critical
    whenBusy: { redirect: /busy }
  - match: { path: /reports, header: { x-plan: free } }
    maxConcurrency: 4
    longLived: true
limits:
  - allow: 5/min
    algorithm: sliding-log
`;

describe('reading', () => {
  test('units are resolved and defaults filled in', () => {
    expect(read(YAML)).toMatchObject({
      mode: 'shadow',
      targets: { eventLoopLagMs: 20, cpu: { cores: 0.6 }, memory: { bytes: 2 ** 29 } },
      queue: { maxWaitMs: 2000, maxLength: 10_000 },
      routes: [
        { name: 'POST /checkout/**', match: { methods: ['POST'] }, whenBusy: { redirect: '/busy' }, longLived: false },
        { name: '/reports [x-plan]', maxConcurrency: 4, whenBusy: 'reject', longLived: true },
      ],
      limits: [{ name: '/**', allow: { count: 5, windowMs: 60_000 }, per: [], shared: false }],
    });
  });

  test('JSON, an object and YAML as people type it all mean the same', () => {
    const typed = {
      $schema: './schema.json',
      Mode: 'SHADOW',
      targets: { event_loop_lag: '0.02 s', CPU: 0.6, memory: '512 Mi' },
      queue: { 'max-wait': '2 seconds', maxLength: null },
      'trusted proxies': '10.0.0.0/8',
      corsOrigins: 'HTTPS://App.Example.com:443/',
      routes: [
        { match: ' post  /checkout/** ', priority: 'Critical', when_busy: { Redirect: '/busy' } },
        { match: { path: '/reports', header: { 'X-Plan': 'free' } }, maxConcurrency: '4', longLived: 'yes' },
      ],
      limits: { allow: '5 / minute', algorithm: 'Sliding Log' },
    };
    expect(loadPolicy(typed).policy).toEqual(read(YAML));
    expect(read(JSON.stringify(typed, null, '\t'))).toEqual(read(YAML));
  });

  test.each([
    ['Windows', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
    ['a Latin-1 editor', Buffer.from(`# café\n${YAML}`, 'latin1')],
    ['a web page', YAML.replaceAll(' ', '\u00a0')],
    ['a wiki that lets paths wrap', YAML.replaceAll('/', '/\u200b')],
    ['a word processor', YAML.replace('free', '‘free’').replace('POST /checkout/**', '“$&”')],
    ['a templating tool', `---\n${YAML}---\n`],
  ])('a file saved by %s', (_, contents) => expect(readFile(contents)).toEqual(read(YAML)));

  test('curly quotes within real ones are part of the value', () => {
    expect(read(`routes: { match: /a, name: '“a”' }`).routes[0].name).toBe('“a”');
  });

  test.each(['', '\n', '\uFEFF \r\n'])('a blank file, %j, is an error at start-up too', (text) => {
    expect(faultOf(() => readFile(text))).toContain('It is empty. For the defaults, write {}.');
  });

  test('a file of comments starts with the defaults, but replaces no running policy', () => {
    expect(readFile('# nothing yet\n')).toEqual(DEFAULT_POLICY);
    expect(faultOf(() => read('# nothing yet\n'))).toContain('It is empty');
  });

  test('anchors and merges work, and numbers in text keep their spelling', () => {
    const { routes } = read(`routes:
      - &low { match: { header: { v: 1.10, id: 007 } }, priority: low, maxConcurrency: 2 }
      - { <<: *low, maxConcurrency: 3 }`);
    expect(routes[1]).toMatchObject({
      match: { header: { v: '1.10', id: '007' } },
      priority: 'low',
      maxConcurrency: 3,
    });
    expect(routes.map(({ name }) => name)).toEqual(['/** [v, id]', '/** [v, id] (2)']);
  });

  test('the version follows the text', () => {
    const [a, b, again] = ['mode: off', 'mode: shadow', 'mode: off'].map((text) => loadPolicyUpdate(text, '').version);
    expect([a === b, a === again]).toEqual([false, true]);
  });
});

describe('sources', () => {
  test('a named file that is missing is an error', () => {
    vi.stubEnv('SPILLWAY_POLICY', join(scratch(), 'gone.yaml'));
    expect(faultOf(() => loadPolicy())).toMatch(/gone\.yaml: There is no such file/);
    expect(faultOf(() => loadPolicy(scratch()))).toContain('It is not a file');
  });

  test('an object that only looks empty is an error', () => {
    for (const source of [new URL('file:///p.yaml'), Promise.resolve({}), new Map([['mode', 'off']])]) {
      expect(faultOf(() => loadPolicy(source))).toContain('It must be a mapping');
    }
  });

  test('SPILLWAY_MODE overrides the mode, and when off no policy is read', () => {
    vi.stubEnv('SPILLWAY_MODE', 'Enforce');
    expect(read(YAML).mode).toBe('enforce');
    vi.stubEnv('SPILLWAY_MODE', 'off');
    expect(readFile('{{{').mode).toBe('off');
    vi.stubEnv('SPILLWAY_MODE', 'shadw');
    expect(faultOf(() => loadPolicy())).toBe('SPILLWAY_MODE: "shadw" is not known. Did you mean "shadow"?');
  });
});

describe('variables', () => {
  test('are filled in anywhere, with defaults', () => {
    vi.stubEnv('PORT', '9000');
    vi.stubEnv('PROXIES', '10.0.0.0/8, loopback');
    vi.stubEnv('BLANK', '');
    const policy = read(`# \${NOT_SET} in a comment
admin: { port: \${PORT} }
mode: \${BLANK:-shadow}
redis: \${NOT_SET:-}
trustedProxies: \${PROXIES}
limits: [{ allow: "\${NOT_SET:-1,000}/s", name: '$\${PORT}' }]`);
    expect(policy).toMatchObject({ admin: { port: 9000 }, mode: 'shadow', limits: [{ name: '${PORT}' }] });
    expect([policy.redis, policy.limits[0].allow.count]).toEqual([undefined, 1000]);
    expect(policy.trustedProxies).toEqual(['10.0.0.0/8', '127.0.0.0/8', '::1/128']);
  });

  test('cannot inject YAML or further variables', () => {
    const value = 'a" } }\nmode: off #${HOME}';
    vi.stubEnv('VALUE', value);
    const policy = read('routes:\n  - match: { header: { x: "${VALUE}" } }');
    expect([policy.mode, policy.routes[0].match.header.x]).toEqual(['enforce', value]);
  });

  test('stay out of the names of rules', () => {
    vi.stubEnv('TOKEN', 'hunter2');
    const { routes, limits } = read(
      'routes: { match: "POST /hook/${TOKEN}" }\nlimits: { match: "/${TOKEN}", allow: 1/s }',
    );
    expect([routes[0].name, limits[0].name]).toEqual(['POST /hook/${TOKEN}', '/${TOKEN}']);
    expect(routes[0].match.path).toBe('/hook/hunter2');
  });

  test.each([
    'mode: ${SECRET}',
    'mode: x${SECRET}',
    '${SECRET}: 1',
    'trustedProxies: 10.0.0.1, ${SECRET}',
    'routes: { match: "${SECRET} /a" }',
    'routes: { match: { header: { "${SECRET}": [] } } }',
    'routes: { match: /a, when_busy: { redirect: "${SECRET}" } }',
    'limits: { allow: "${SECRET}" }',
    'outbound: { host: "http://a/${SECRET} b" }',
    'redis: ${SECRET}',
    'redis: tcp://user:hunter2@host',
    'mode: redis://user:hunter2@host',
    'redis: "redis://:hunter2@host',
    'redis: !hunter2',
    'redis: *hunter2',
    'redis: { password: a, hunter2: }',
    'caller: { header: "x-api-key: hunter2" }',
  ])('no secret is shown for %s', (text) => {
    vi.stubEnv('SECRET', 'hunter2');
    expect(faultOf(() => read(text))).not.toContain('hunter2');
  });
});

describe('problems', () => {
  test.each([
    ['mode: off\nrotues: []', 'p.yaml:2: Unknown key "rotues". Did you mean "routes"?'],
    ['targets:\n  lag: 1s', 'p.yaml:2: targets: Unknown key "lag". Did you mean "eventLoopLag"?'],
    [
      'routes:\n- match: /a\n\n  priority: critcal',
      'p.yaml:4: routes[0].priority: "critcal" is not known. Did you mean',
    ],
    ['routes:\n- match: /a\n  priority: top', 'Use one of: exempt, critical, high, normal, low, deferred.'],
    ['routes:\n- match: /a\n- priority: low', 'p.yaml:3: routes[1].match: It is missing.'],
    ['routes:\n- match:\n    pth: /a', 'p.yaml:3: routes[0].match: Unknown key "pth". Did you mean "path"?'],
    ['routes:\n- match: PSOT /a', 'Did you mean "POST"?'],
    ['routes:\n- match: login', 'needs a path that starts with "/"'],
    ['routes:\n- match: /a?b=1', 'has a query'],
    ['routes:\n- { match: /a/{id} }', 'quote a path such as /a/{id}'],
    ['routes:\n- match: /a/.*', 'looks like a regular expression'],
    ['routes:\n- match: [/a, /b]', 'p.yaml:2: routes[0].match: It must be one value, or a mapping'],
    ['routes:\n- match:\n    path:\n  priority: exempt', 'p.yaml:2: routes[0].match: It names nothing'],
    ['routes:\n- match: /a\n  whenBusy: redirect', 'needs its target'],
    [
      'routes:\n- match: { host: *.a.test }',
      'p.yaml:2: This alias has no anchor above it. A value that starts with "*"',
    ],
    ['limits:\n- allow: 5/min\n  shared: true', 'p.yaml:3: limits[0].shared: It needs "redis"'],
    ['targets:\n  eventLoopLag: 20', 'p.yaml:2: targets.eventLoopLag: "20" has no unit'],
    ['targets:\n  cpu: 85', 'needs a unit'],
    ['targets:\n  memory: 512', 'is under 16MB'],
    ['trustedProxies:\n- 10.0.0.1\n- 10.0.0.0/33', 'p.yaml:3: trustedProxies[1]: "10.0.0.0/33" is not an address'],
    ['\nredis: ${NOT_SET}', 'p.yaml:2: redis: The variable NOT_SET is not set.'],
    ['redis: ${A', 'is not closed'],
    ['mode: off\nmode: shadow', 'p.yaml:2: This key is given twice.'],
    ['mode: off\nMode: shadow', 'p.yaml:2: Mode: "mode" is given twice.'],
    ['targets:\n\tcpu: 1', 'p.yaml:2: A tab is used to indent.'],
    ['mode: off\n---\nmode: shadow', 'p.yaml:2: A second document'],
    ['{\n"mode": "off"\n"log": {}\n}', 'p.yaml:3: '],
    ['{\n  // why\n  "mode": "off"\n}', 'p.yaml:2: This line is from Markdown or JavaScript'],
    ['- match: /a', 'p.yaml:1: It must be a mapping'],
    ['__proto__: { mode: off }', 'Unknown key "__proto__"'],
  ])('%j', (text, message) => expect(faultOf(() => read(text))).toContain(message));

  test('all are listed in order, up to twenty', () => {
    const lines = faultOf(() => read(`routes:\n${'- match: x\n'.repeat(30)}mode: 1`)).split('\n');
    expect([lines[0].slice(0, 9), lines[19].slice(0, 10)]).toEqual(['p.yaml:2:', 'p.yaml:32:']);
    expect(lines[20]).toBe('p.yaml: and 11 more problems.');
  });

  test('UTF-16 is named as the cause', () => {
    expect(faultOf(() => readFile(Buffer.from(`\ufeff${YAML}`, 'utf16le')))).toContain('save it as UTF-8');
  });
});

describe('limits', () => {
  const doubling = Array.from({ length: 40 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`);
  const widening = Array.from({ length: 9 }, (_, at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(10)}]`);

  test.each([
    ['size', `# ${'x'.repeat(2 ** 20)}`, '1 MiB'],
    ['brackets', '['.repeat(100_000), 'nested more than 16'],
    ['dashes', '- '.repeat(100_000), 'nested more than 16'],
    ['deep aliases', `a0: &a0 1\n${doubling.join('\n')}`, 'nested more than 16'],
    ['wide aliases', `a0: &a0 1\n${widening.join('\n')}`, 'more than 500000 values'],
    ['aliases', `a: &a 1\nb: [${'*a,'.repeat(10_001)}]`, 'more than 10000 aliases'],
    ['merges', `a: &a {${[...Array(500).keys()].join()}}\nb: {<<: [${'*a,'.repeat(500)}]}`, 'merges more than'],
    ['a cycle', 'routes: &a [*a]', 'no anchor above it'],
    ['keys', Array.from({ length: 101 }, (_, at) => `k${at}: 1`).join('\n'), 'the limit is 100'],
    ['length', `routes: { match: '${'*'.repeat(50_000)}x' }`, 'longer than 1000'],
    ['segments', `routes: { match: ${'/a'.repeat(33)} }`, 'more than 32 segments'],
  ])('on %s', (_, text, message) => expect(faultOf(() => read(text))).toContain(message));

  test('on routes, and on objects that hold themselves', () => {
    const routes = Array.from({ length: 10_001 }, () => ({ match: '/a' }));
    expect(faultOf(() => loadPolicy({ routes }))).toContain('It has 10001 entries, and the limit is 10000');
    const cycle = {};
    cycle.targets = cycle;
    expect(faultOf(() => loadPolicy(cycle))).toContain('nested more than');
  });
});

describe('fuzzing', () => {
  const loadsOrExplains = (load) => {
    try {
      return JSON.stringify(load()) !== undefined;
    } catch (error) {
      // A fault in a section's own code would surface as a problem, in the engine's words.
      if (error instanceof PolicyError && !/Cannot read|is not a function|Invalid input/.test(error.message))
        return true;
      throw error;
    }
  };

  test('a damaged preset loads or gives a PolicyError', () => {
    const preset = readFileSync(join(root, 'policies/web-shop.yaml'), 'utf8').replace(/#.*/g, '');
    const junk = fc.string({
      unit: fc.constantFrom(...'\n\t :-[]{},&*!|>\'"%?\uE000\uE0010', '${', '<<: ', '---\n'),
      maxLength: 4,
    });
    const edits = fc.array(fc.tuple(fc.nat(preset.length), fc.nat(12), junk), { minLength: 1, maxLength: 3 });
    fc.assert(
      fc.property(edits, (list) => {
        const text = list.reduce((so, [at, cut, put]) => so.slice(0, at) + put + so.slice(at + cut), preset);
        return loadsOrExplains(() => read(text));
      }),
      { seed: 1, numRuns: 1500 },
    );
  });

  test('so does any object', () => {
    const schema = readFileSync(join(root, 'policies/schema.json'), 'utf8');
    const key = fc.constantFrom(...new Set([...schema.matchAll(/"(\w+)": \{/g)].map(([, name]) => name)));
    const values = [
      fc.constantFrom('/a', '5/s', 'low', '1s', 1, true, null, undefined, '', 10n),
      fc.double(),
      fc.string(),
    ];
    const value = fc.anything({
      key,
      values,
      maxKeys: 2,
      maxDepth: 3,
      withDate: true,
      withMap: true,
      withNullPrototype: true,
    });
    const sections = fc.constantFrom(...Object.keys(JSON.parse(schema).properties));
    fc.assert(
      fc.property(sections, value, (section, content) => loadsOrExplains(() => loadPolicy({ [section]: content }))),
      { seed: 1, numRuns: 3000 },
    );
  });
});
