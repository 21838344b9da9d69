// A policy that changes under running agents: in its file, in code and through Redis.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runNode, scratch } from '../support/process.ts';
import { findRedis, startRedis, startRedisCluster } from '../support/redis.ts';
import { runCli, startEcho } from './support.ts';

const redisServer = findRedis('pushed policies');
const LIMIT = 'limits: [{ name: twice, match: /limited, allow: 2/h }]\n';
const classed = (priority) => `routes: [{ match: /a, priority: ${priority} }]\n`;
const hasClass = (app, priority) =>
  expect.poll(async () => (await app.send('/a')).priority, { timeout: 20_000 }).toBe(priority);

function replace(file, text) {
  writeFileSync(`${file}.new`, text);
  renameSync(`${file}.new`, file);
}

test('edits apply, a bad one does not, counts survive, and the mode is a kill switch', async () => {
  const app = await startEcho(LIMIT);
  expect(await app.statuses('/limited')).toEqual([200]);

  replace(app.policyFile, `${LIMIT}mode: shadw`);
  await app.printed(/Kept the last good policy.*policy\.yaml:2.*Did you mean "shadow"/);
  replace(app.policyFile, LIMIT + classed('high'));
  await hasClass(app, 'high');
  expect(await app.statuses('/limited', '/limited')).toEqual([200, 429]);

  for (const [mode, status] of [
    ['off', 200],
    ['enforce', 429],
  ]) {
    replace(app.policyFile, `${LIMIT}mode: ${mode}`);
    await expect.poll(() => app.statuses('/limited'), { timeout: 20_000 }).toEqual([status]);
  }

  await app.send('/update', { 'x-policy': JSON.stringify({ routes: [{ match: '/a', priority: 'low' }] }) });
  expect((await app.send('/a')).priority).toBe('low');
});

describe('start-up', () => {
  const LIST_LIBRARIES =
    'console.log("loaded:", Object.keys(require.cache).filter((path) => /zod|yaml|readers/.test(path)).length)';
  const preload = async (options) => {
    const run = runNode(['--require', 'spillway/register', '-e', LIST_LIBRARIES], options);
    return [await run.exited, run.output().trim()];
  };

  test('loads neither zod nor yaml without a policy, nor when switched off', async () => {
    expect(await preload()).toEqual([0, 'loaded: 0']);
    expect(await preload({ policy: '{{{', env: { SPILLWAY_MODE: 'off' } })).toEqual([0, 'loaded: 0']);
    expect(await preload({ policy: 'mode: shadow' })).toEqual([0, expect.stringMatching(/^loaded: [1-9]/)]);
  });

  test('stops at a bad policy, with its file, line and cause', async () => {
    const message = /^spillway: \S+policy\.yaml:2: Unknown key "rotues"\. Did you mean "routes"\?$/;
    expect(await preload({ policy: '\nrotues: []' })).toEqual([1, expect.stringMatching(message)]);
  });
});

describe.skipIf(!redisServer)('pushing', () => {
  async function fleet(start = startRedis) {
    const redis = await start(redisServer);
    onTestFinished(() => redis.stop());
    const unnamed = `redis: ${JSON.stringify(redis.settings ?? redis.url)}\n`;
    const base = `${unnamed}follow: default\n`;
    const file = join(scratch(), 'pushed.yaml');
    const push = (text, args = [], env = {}) => {
      writeFileSync(file, unnamed + text);
      return runCli(['push', file, ...args], { env });
    };
    return { redis, unnamed, base, push };
  }

  test('reaches every instance, late ones too, and can be listed and undone', async () => {
    const { redis, unnamed, base, push } = await fleet();
    const [first, other, opted, unasked] = await Promise.all([
      startEcho(base + LIMIT, { SPILLWAY_CLASS: 'high' }),
      startEcho(`${unnamed}follow: other`),
      startEcho(`${unnamed}follow: false`),
      startEcho(unnamed),
    ]);
    await first.statuses('/limited', '/limited');

    const pushed = await push(LIMIT + classed('${SPILLWAY_CLASS}'), ['--json'], { SPILLWAY_CLASS: 'exempt' });
    const late = await startEcho(base, { SPILLWAY_CLASS: 'critical' });
    await Promise.all([hasClass(first, 'high'), hasClass(late, 'critical')]);
    expect((await late.send('/')).version).toBe(JSON.parse(pushed.output).version);
    expect(await first.statuses('/limited')).toEqual([429]);

    expect(await push(classed('lowest'))).toMatchObject({ code: 1, output: expect.stringContaining('pushed.yaml:2') });
    expect(await push(classed('low'))).toMatchObject({ code: 0, output: expect.stringContaining('as version 2') });
    await hasClass(first, 'low');

    const history = (...args) => runCli(['push', '--redis', redis.url, ...args]);
    expect((await history('--restore', '1')).code).toBe(0);
    await hasClass(first, 'high');
    const [list, shown, missing] = await Promise.all([
      history('--list', '--json'),
      history('--show', '1'),
      history('--restore', '9'),
    ]);
    expect(JSON.parse(list.output).versions).toMatchObject([
      { number: 3, restoredFrom: 1 },
      { number: 2 },
      { number: 1 },
    ]);
    expect(shown.output).toBe(unnamed + LIMIT + classed('${SPILLWAY_CLASS}'));
    expect(missing).toMatchObject({ code: 1, output: expect.stringContaining('There is no version 9') });
    await unasked.printed(/Did not take pushed policy \d.*follow: default/);
    for (const app of [other, opted, unasked]) expect((await app.send('/a')).priority).toBe('normal');

    expect((await history('--withdraw')).code).toBe(0);
    await Promise.all([hasClass(first, 'normal'), hasClass(late, 'normal')]);
  });

  test('an instance outlives Redis, its data, and versions that it cannot use', async () => {
    const { redis, base, push } = await fleet();
    const app = await startEcho(base);
    await push(classed('high'));
    await hasClass(app, 'high');

    await redis.kill();
    await app.printed(/Cannot read pushed policies/);
    expect(await push(classed('low'))).toMatchObject({
      code: 1,
      output: expect.stringContaining('Cannot reach Redis'),
    });
    expect((await app.send('/a')).priority).toBe('high');
    await redis.restart();
    await push(classed('low'));
    await hasClass(app, 'low');

    await push(classed('${SPILLWAY_ONLY_HERE}'), [], { SPILLWAY_ONLY_HERE: 'high' });
    await app.printed(/Kept the last good policy\. pushed policy 2:2.*ONLY_HERE is not set/);
    await redis.call('hset', 'spillway:v1:policy:default', 'head', '3:x', '3', '{"format":2}');
    await app.printed(/not stored in format 1/);
    expect((await app.send('/a')).priority).toBe('low');
  });

  test('says who takes a push, and an instance keeps its secrets from one', async () => {
    const { base, push } = await fleet();
    const app = await startEcho(base, { TOKEN: 'held-by-the-instance' });
    const { output } = await push('limits: [{ name: "${TOKEN}", allow: 9/s }]', [], { TOKEN: 'any' });
    expect(output).toMatch(/note: No "follow" name was given.*\nnote: .*TOKEN/);
    await app.printed(/Kept the last good policy.*may use TOKEN here only if/);
    expect(JSON.stringify(await app.send('/a')) + app.output()).not.toContain('held-by-the-instance');
    expect((await push('follow: checkout')).output).not.toContain('note:');
  });

  test('the policy given to update() bounds a push, and comes back when that is withdrawn', async () => {
    const { redis, base, push } = await fleet();
    const redirecting = (origin) => `routes: [{ match: /a, priority: high, whenBusy: { redirect: '${origin}' } }]\n`;
    const app = await startEcho(base + redirecting('https://old.example'));
    const routes = [{ match: '/a', priority: 'low', whenBusy: { redirect: 'https://new.example' } }];
    await app.send('/update', { 'x-policy': JSON.stringify({ redis: redis.url, follow: 'default', routes }) });

    await push(redirecting('https://old.example'));
    await app.printed(/Kept the last good policy.*may redirect only/);
    await push(redirecting('https://new.example'));
    await hasClass(app, 'high');
    await push('', ['--withdraw']);
    await hasClass(app, 'low');
  });

  test('the file is still watched after an update() that drops Redis', async () => {
    const { base } = await fleet();
    const app = await startEcho(base);
    await app.send('/update', { 'x-policy': '{}' });
    replace(app.policyFile, classed('high'));
    await hasClass(app, 'high');
  });

  test('a service with a prefix can be rolled back with no file', async () => {
    const { redis } = await fleet();
    const own = `redis: { url: '${redis.url}', prefix: checkout }\nfollow: true\n`;
    const app = await startEcho(own);
    await runCli(['push'], { cwd: scratch({ 'spillway.yaml': own + classed('high') }) });
    await hasClass(app, 'high');
    await runCli(['push', '--redis', redis.url, '--prefix', 'checkout', '--withdraw']);
    await hasClass(app, 'normal');
  });

  test('works on a Cluster', async () => {
    const { base, push } = await fleet(startRedisCluster);
    const app = await startEcho(base);
    expect((await push(classed('high'))).code).toBe(0);
    await hasClass(app, 'high');
  });
});
