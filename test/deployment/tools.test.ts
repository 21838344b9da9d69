// The whole product under real deployment tools. Each app runs where there is no other copy of the package.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { LOADERS } from '../../scripts/build-libraries.mjs';
import { filesUnder, read } from '../support/files.ts';
import { runNode, scratch } from '../support/process.ts';
import { findRedis, startRedis } from '../support/redis.ts';
import { eventually, installPackages, send, startReceiver } from '../telemetry/support.ts';
import {
  expectWholeProduct,
  FIVE_OF_TWELVE,
  freePort,
  here,
  LIMIT,
  statusAt,
  statusesOf,
  writeApp,
} from './support.ts';

const installed = installPackages('../deployment/tools', 'the deployment tests');
const redisServer = findRedis('bundled apps');
const tools = createRequire(here('tools/'));
const at = (port) => `http://127.0.0.1:${port}`;

test('every library that the agent loads is in the package', () => {
  const calls = filesUnder('src').flatMap((path) => [...read(path).matchAll(/\blibrary(?:<.*?>)?\('([^']+)'\)/g)]);
  const names = new Set(calls.map(([, name]) => name));
  expect(names).toEqual(new Set([...Object.keys(LOADERS), 'spillway/package.json']));
});

describe.skipIf(!installed || !redisServer)('an app that', () => {
  const SOURCE = `
    import 'spillway/register';
    import cluster from 'node:cluster';
    import { createServer } from 'node:http';
    import { current } from 'spillway';
    if (cluster.isPrimary) [1, 2].forEach(() => cluster.fork());
    else createServer((request, response) => response.end(current().priority)).listen(process.env.PORT, '127.0.0.1');`;

  const bundled = (format, options) => async (source, target) => {
    const outfile = join(target, format === 'esm' ? 'app.mjs' : 'app.cjs');
    const entryPoints = [join(source, 'app.mjs')];
    const { warnings } = await build({ entryPoints, outfile, format, bundle: true, platform: 'node', ...options });
    expect(warnings).toEqual([]);
    return outfile;
  };
  async function traced(source, target) {
    const { fileList } = await tools('@vercel/nft').nodeFileTrace([join(source, 'app.mjs')], { base: source });
    for (const file of fileList) cpSync(join(source, file), join(target, file));
    return join(target, 'app.mjs');
  }

  test.each([
    ['esbuild has bundled to an ES module', bundled('esm')],
    ['esbuild has bundled to CommonJS, and minified', bundled('cjs', { minify: true })],
    ['@vercel/nft has traced', traced],
  ])('%s has its policy, shared limits, Redis, the admin port and OTLP', async (_, pack) => {
    const cwd = scratch();
    const file = await pack(writeApp(scratch(), { 'app.mjs': SOURCE }), cwd);
    const [redis, collector, port, admin] = await Promise.all([
      startRedis(redisServer),
      startReceiver(),
      freePort(),
      freePort(),
    ]);
    onTestFinished(() => redis.stop());
    const policy = {
      routes: [{ match: '/low', priority: 'low' }],
      limits: [LIMIT, { match: '/fleet', allow: '5/h', shared: true }],
      trustedProxies: 'private',
      redis: redis.url,
      admin: { port: admin },
    };
    const env = { PORT: port, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_METRIC_EXPORT_INTERVAL: '1000' };
    const app = runNode([file], { cwd, policy, env });

    await expectWholeProduct([at(port)], at(admin), 2);
    expect((await send(`${at(port)}/low`)).body).toBe('low');
    await eventually(async () => {
      await send(`${at(port)}/fleet`);
      expect(String(await redis.call('keys', '*'))).toContain('fleet');
    });
    await eventually(() => expect(collector.received.map(({ body }) => body).join()).toContain('spillway.request'));
    expect(app.output()).not.toMatch(/fault|cannot/i);
  });
});

describe.skipIf(!installed)("PM2's cluster mode", () => {
  const SERVICE = readFileSync(here('apps/service.cjs'), 'utf8');

  /** A daemon with a home of its own, which asks nothing of the network and ends with the test. */
  function daemon(cwd, variables) {
    const home = scratch();
    const env = { PM2_HOME: home, PM2_DISCRETE_MODE: 'true', PM2_DISABLE_VERSION_CHECK: 'true', ...variables };
    async function pm2(...args) {
      const command = runNode([tools.resolve('pm2/bin/pm2'), ...args], { cwd, env });
      expect(await command.exited, command.output()).toBe(0);
    }
    onTestFinished(() => {
      const { PM2_HOME, PM2_DISCRETE_MODE } = env;
      const options = { cwd, env: { PATH: process.env.PATH, PM2_HOME, PM2_DISCRETE_MODE } };
      execFileSync(process.execPath, [tools.resolve('pm2/bin/pm2'), 'kill'], options);
    });
    return pm2;
  }

  /** An app in a folder of its own, whose policy needs a variable that only the ecosystem file sets. */
  async function describeApp(top, name, settings) {
    const [port, admin] = [await freePort(), await freePort()];
    const cwd = join(top, name);
    const policyFile = settings.env?.SPILLWAY_POLICY ?? 'spillway.json';
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'service.cjs'), SERVICE);
    writeFileSync(join(cwd, policyFile), JSON.stringify({ limits: [LIMIT], admin: { port: '${ADMIN_PORT}' } }));
    const env = { PORT: port, ADMIN_PORT: admin, IN_CODE: '5/h', ...settings.env };
    const logFile = join(cwd, 'error.log');
    const common = { script: 'service.cjs', exec_mode: 'cluster', instances: 3, error_file: logFile, merge_logs: true };
    const log = () => (existsSync(logFile) ? readFileSync(logFile, 'utf8') : '');
    return { entry: { name, cwd, ...common, ...settings, env }, urls: [at(port)], admin: at(admin), log };
  }

  async function start(pm2, top, ...apps) {
    writeFileSync(join(top, 'ecosystem.json'), JSON.stringify({ apps: apps.map(({ entry }) => entry) }));
    await pm2('start', 'ecosystem.json');
  }

  const NODE_ARGS = { node_args: '--require spillway/register' };
  const pidsOf = async ({ admin }) => (await statusAt(admin)).workers.map(({ pid }) => pid);

  test('has the policy that its ecosystem file names, and keeps its counts through a crash and a reload', async () => {
    const top = writeApp(scratch(), {});
    const app = await describeApp(top, 'shop', { ...NODE_ARGS, env: { SPILLWAY_POLICY: 'own.json' } });
    const pm2 = daemon(top);
    await start(pm2, top, app);
    await expectWholeProduct(app.urls, app.admin, 3);
    await eventually(() => expect(app.log().match(/Protecting this process.*shop.own\.json/g)).toHaveLength(3));
    expect(await statusesOf(app.urls, '/in-code', 3)).toEqual([200, 200, 200]);

    // Counts are saved moments after they change.
    await sleep(1000);
    const leader = Number(/pid (\d+)/.exec((await statusAt(app.admin)).service)[1]);
    process.kill(leader, 'SIGKILL');
    await eventually(async () => expect((await pidsOf(app)).filter((pid) => pid !== leader)).toHaveLength(3));
    expect(await statusesOf(app.urls, '/in-code', 1)).toEqual([200]);

    const before = await pidsOf(app);
    await pm2('reload', 'shop');
    await eventually(async () => expect((await pidsOf(app)).filter((pid) => !before.includes(pid))).toHaveLength(3));
    expect(await statusesOf(app.urls, '/in-code', 3)).toEqual([200, 429, 429]);
    expect(await statusesOf(app.urls, '/limited', 3)).toEqual([429, 429, 429]);
    expect(app.log()).not.toMatch(/fault/);
  });

  test('keeps two apps apart, even if its daemon has the agent', async () => {
    const top = writeApp(scratch(), {});
    const apps = [await describeApp(top, 'shop', { instances: 2 }), await describeApp(top, 'blog', { instances: 2 })];
    await start(daemon(top, { NODE_OPTIONS: '--require spillway/register' }), top, ...apps);
    for (const app of apps) {
      await expectWholeProduct(app.urls, app.admin, 2);
      expect(await statusesOf(app.urls, '/in-code')).toEqual(FIVE_OF_TWELVE);
    }
  });

  test("stops at a bad policy, and says why in the app's log", async () => {
    const top = writeApp(scratch(), {});
    const app = await describeApp(top, 'shop', { ...NODE_ARGS, instances: 1, autorestart: false });
    writeFileSync(join(app.entry.cwd, 'spillway.json'), '{ "mode": "shadw" }');
    await start(daemon(top), top, app);
    await eventually(() => expect(app.log()).toMatch(/^spillway: .*Did you mean "shadow"/));
    await expect(send(app.urls[0])).rejects.toThrow('ECONNREFUSED');
  });
});

test.skipIf(!installed)(
  "Next.js's standalone build has the whole product, in each of a cluster's workers",
  async () => {
    // It must be built where it finds Next.js. Git ignores this folder.
    mkdirSync(here('tools/.tools'), { recursive: true });
    const source = mkdtempSync(here('tools/.tools/next-'));
    onTestFinished(() => rmSync(source, { recursive: true, force: true }));
    const [port, admin] = [await freePort(), await freePort()];
    const config = {
      output: 'standalone',
      outputFileTracingRoot: here('tools'),
      outputFileTracingIncludes: { '/*': ['spillway.yaml'] },
    };
    writeApp(source, {
      'package.json': '{}',
      'next.config.mjs': `export default ${JSON.stringify(config)};`,
      'instrumentation.js': `export async function register() {
      if (process.env.NEXT_RUNTIME === 'nodejs') await import('spillway/register');
    }`,
      'app/[name]/route.js': `import { current } from 'spillway';
      export const GET = () => new Response(current().priority);`,
      'spillway.yaml': { routes: [{ match: '/low', priority: 'low' }], limits: [LIMIT], admin: { port: admin } },
    });
    const env = { NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: 'production' };
    const builder = runNode([tools.resolve('next/dist/bin/next'), 'build'], { cwd: source, env });
    expect(await builder.exited, builder.output()).toBe(0);

    const cwd = scratch({
      'cluster.cjs': `cluster = require('node:cluster'); cluster.setupPrimary({ exec: process.argv[2] }); [1, 2].map(() => cluster.fork());`,
    });
    cpSync(join(source, '.next/standalone'), cwd, { recursive: true, verbatimSymlinks: true });
    const server = join(cwd, source.slice(here('tools').length), 'server.js');
    const app = runNode(['cluster.cjs', server], {
      cwd,
      env: { ...env, PORT: port, HOSTNAME: '127.0.0.1', TMPDIR: scratch() },
    });
    await eventually(async () =>
      expect([(await send(`${at(port)}/low`)).body, (await send(`${at(port)}/low`)).body]).toEqual(['low', 'low']),
    );
    await expectWholeProduct([at(port)], at(admin), 2);
    expect(app.output()).not.toMatch(/fault/);
  },
  240_000,
);
