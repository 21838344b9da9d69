import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { certificate } from '../support/certificate.ts';
import { root, runNode, scratch } from '../support/process.ts';
import { eventually, HASTY, ONE, PATIENT, PRELOAD, PRELUDE, SERVE, serve, statuses, times, total } from './support.ts';

const START = `require('spillway').start({ policy: ${JSON.stringify(HASTY)} })`;
const ESM = `import http from 'node:http'; import { handle, listen } from './test/e2e/apps/handler.cjs';`;
const MODULE = '--input-type=module';

async function expectProtected(app) {
  const release = await app.occupy();
  expect((await app.send('/one/refused')).status).toBe(503);
  await release();
  expect((await app.insist('/one/served')).status).toBe(200);
}

describe('protects a server, greets once and counts each request once', () => {
  const register = ['--import', 'spillway/register'];
  test.each([
    ['--require, CommonJS', { policy: HASTY }],
    ['--require, ESM', { policy: HASTY, args: [...PRELOAD, MODULE], prelude: ESM }],
    ['--import, CommonJS', { policy: HASTY, args: register }],
    ['--import, ESM', { policy: HASTY, args: [...register, MODULE], prelude: ESM }],
    ['NODE_OPTIONS', { policy: HASTY, args: [], env: { NODE_OPTIONS: PRELOAD.join(' ') } }],
    ['start() before listen', { args: [], source: `${START}; ${SERVE}` }],
    ['start() after listen', { args: [], source: `${SERVE} server.on('listening', () => ${START});` }],
    ['every way at once', { policy: HASTY, args: [...PRELOAD, ...register], source: `${START}; ${SERVE}` }],
    [
      'a server that never listens, and is handed its connections',
      {
        policy: HASTY,
        source: `const inner = http.createServer(handle);
          listen(require('node:net').createServer((socket) => inner.emit('connection', socket)));`,
      },
    ],
  ])('%s', async (_, options) => {
    const app = await serve(options);
    await expectProtected(app);
    expect(total(await app.drained(), 'offered')).toBe(3 + app.retries());
    expect(app.output().match(/^spillway: Protecting this process/gm)).toHaveLength(1);
  });

  test('https', async () => {
    const tls = certificate();
    const source = `listen(require('node:https').createServer(${JSON.stringify(tls)}, handle));`;
    await expectProtected(await serve({ policy: HASTY, source, ca: tls.cert }));
  });

  test('two copies of the package', async () => {
    const copy = scratch({ 'package.json': '{ "type": "module" }' });
    cpSync(join(root, 'dist'), join(copy, 'dist'), { recursive: true });
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
    const app = await serve({ policy: HASTY, args: ['--require', join(copy, 'dist/register.js'), ...PRELOAD] });
    await expectProtected(app);
    expect(total(await app.drained(), 'offered')).toBe(3 + app.retries());
    expect(app.output().match(/Protecting/g)).toHaveLength(1);
  });
});

describe('listeners', () => {
  test.each([
    [
      'added after listen',
      `const server = listen(http.createServer()); server.on('listening', () => server.on('request', handle));`,
    ],
    ['removed and added again', `${SERVE} server.off('request', handle).on('request', handle);`],
    [
      'taken off and called by a new one, as socket.io does',
      `${SERVE} const earlier = server.listeners('request').slice();
       server.removeAllListeners('request').on('request', (...args) => earlier.forEach((one) => one.apply(server, args)));`,
    ],
  ])('%s are gated', async (_, source) => {
    const app = await serve({ policy: HASTY, source });
    await expectProtected(app);
    expect(total(await app.drained(), 'offered')).toBe(3 + app.retries());
  });

  test('run once each and in order, as without the agent, even if one removes itself', async () => {
    const source = `const server = listen(http.createServer());
      server.on('request', function first() { notes.push('first'); server.off('request', first); });
      server.on('request', function second() { notes.push('second ' + (this === server)); });
      server.on('request', handle);
      commands.seen = () => ({ notes, names: server.listeners('request').map(({ name }) => name) });`;
    const seen = async (args) => {
      const app = await serve({ source, args });
      expect((await app.send('/')).status).toBe(200);
      return app.ask('seen');
    };
    expect(await seen(PRELOAD)).toEqual(await seen([]));
  });
});

test('is inert in npm, a worker thread and a script, with Redis and the collector down', async () => {
  const closed = await serve({ args: [] });
  closed.child.kill();
  await closed.exited;
  const nowhere = `127.0.0.1:${closed.port}`;
  const cwd = scratch({
    'package.json': JSON.stringify({ scripts: { start: 'node main.cjs' } }),
    'main.cjs': `const { Worker, isMainThread } = require('node:worker_threads');
      require('node:http').createServer(() => {});
      if (isMainThread) {
        require('node:diagnostics_channel').subscribe('net.client.socket', () => console.log('connected'));
        require('node:net').Server.prototype.listen = () => console.log('listened');
        new Worker(__filename).on('exit', (code) => console.log('worker', code, Symbol.for('spillway') in globalThis));
      }`,
  });
  const npm = `process.exitCode = require('node:child_process').spawnSync('npm', ['start', '--silent'], { stdio: 'inherit' }).status`;
  const run = runNode(['--eval', npm], {
    cwd,
    policy: { redis: `redis://${nowhere}`, admin: { port: closed.port }, limits: [{ allow: '5/s', shared: true }] },
    env: {
      NODE_OPTIONS: `--require ${JSON.stringify(join(root, 'dist/register.js'))}`,
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://${nowhere}`,
      npm_config_update_notifier: 'false',
    },
  });
  expect(await run.exited).toBe(0);
  expect(run.output()).toBe('worker 0 true\n');
});

describe('the app', () => {
  test('gets its own exceptions, from a request that ran at once and from one that waited', async () => {
    const source = `${SERVE} process.on('uncaughtException', (error, origin) => notes.push(origin + ': ' + error.message));`;
    const app = await serve({ source, policy: { routes: [ONE], queue: PATIENT } });
    void app.send('/?throw&id=direct');
    await app.reaches({ started: ['direct'] });
    const release = await app.occupy();
    void app.send('/one/a?throw&id=queued');
    await app.reaches({ queued: 1 });
    await release();
    await app.reaches({ notes: ['uncaughtException: thrown by direct', 'uncaughtException: thrown by queued'] });
    expect(statuses(await Promise.all(times(20, () => app.send('/?block=1'))))).toEqual([200]);
    expect((await app.ask('state')).faults).toEqual({});
  });

  test('ends on an exception that it does not catch', async () => {
    const app = await serve();
    void app.send('/?throw&id=it');
    expect(await app.exited).toBe(1);
    expect(app.output()).toContain('Error: thrown by it');
  });

  test('answers what is queued when its server closes, and then exits', async () => {
    const source = `${SERVE} commands.close = () => { server.close(); setTimeout(commands.release, 50); };`;
    const app = await serve({ source, policy: { routes: [ONE], queue: PATIENT } });
    const answers = [app.send('/one/a?hold', { agent: false })];
    await app.reaches({ held: 1 });
    answers.push(...times(5, () => app.send('/one/a', { agent: false })));
    await app.reaches({ queued: 5 });
    await app.ask('close');
    expect(statuses(await Promise.all(answers))).toEqual([200]);
    expect(await app.exited).toBe(0);
  });

  test('never runs if the named policy is missing, or start() is given a bad one', async () => {
    const missing = runNode([...PRELOAD, '--print', '"ran"'], { env: { SPILLWAY_POLICY: 'missing.yaml' } });
    const bad = runNode(['--print', 'require("spillway").start({ policy: { mdoe: "off" } }), "r" + "an"']);
    expect([await missing.exited, await bad.exited]).toEqual([1, 1]);
    expect(missing.output()).toMatch(/^spillway: .*missing\.yaml.*There is no such file\.\n$/);
    expect(bad.output()).toMatch(/PolicyError.*mdoe.*mode/s);
    expect(bad.output()).not.toMatch(/^ran$/m);
  });
});

describe('off', () => {
  const prelude = `${PRELUDE}
    commands.patches = () => ({
      listen: String(require('node:net').Server.prototype.listen),
      request: server.rawListeners('request').map((listener) => listener === handle),
      events: server.eventNames().map((name) => [String(name), server.listenerCount(name)]),
    });`;

  test('patches nothing and prints nothing, and an edit of the file turns it on', async () => {
    const [bare, byVariable, byFile] = await Promise.all([
      serve({ prelude, args: [] }),
      serve({ prelude, policy: HASTY, env: { SPILLWAY_MODE: 'off' } }),
      serve({ prelude, policy: { ...HASTY, mode: 'off' } }),
    ]);
    const untouched = await bare.ask('patches');
    for (const app of [byVariable, byFile]) {
      expect(await app.ask('patches')).toEqual(untouched);
      expect(app.output()).toBe(`port ${app.port}\n`);
    }
    writeFileSync(byFile.policyFile, JSON.stringify(HASTY));
    await byFile.reaches({ mode: 'enforce' });
    await expectProtected(byFile);
    expect(await byFile.ask('patches')).not.toEqual(untouched);
  });
});

describe('stop()', () => {
  const source = `${SERVE} commands.stop = () => require('spillway').start().stop();
    commands.start = () => void ${START};
    commands.listeners = () => ['connection', 'listening', 'checkContinue'].map((name) => server.listenerCount(name));
    commands.calm = () => require('spillway').start().update({});`;

  test('lets the queue and all that follows through', async () => {
    const app = await serve({ source, policy: { routes: [ONE], queue: PATIENT } });
    const release = await app.occupy();
    const queued = times(3, () => app.send('/one/a'));
    await app.reaches({ queued: 3 });
    await app.ask('stop');
    expect(statuses(await Promise.all([...queued, app.send('/one/b')]))).toEqual([200]);
    await release();
  });

  test('can be followed by start()', async () => {
    const app = await serve({ source });
    const restart = async () => {
      for (const command of ['stop', 'start']) await app.ask(command);
      return app.ask('listeners');
    };
    await restart();
    expect(await restart()).toEqual(await restart());
    await expectProtected(app);
    await app.ask('calm');
    const upload = app.raw('POST /?echo HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: 1\r\n\r\n');
    await eventually(() => expect(upload.received).toBe('HTTP/1.1 100 Continue\r\n\r\n'));
  });
});
