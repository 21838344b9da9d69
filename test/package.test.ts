// The package as its users get it: packed or cloned, then installed in another folder by npm.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { filesUnder, read } from './support/files.ts';
import { root, runNode, startApp } from './support/process.ts';

const INSTALL_MS = 300_000;
const POLICY = 'limits: [{ allow: 1/h }]\nadmin: { port: 0 }';
const SERVE = `.createServer((request, response) => response.end('hello'))
  .listen(0, '127.0.0.1', function () { console.log('port', this.address().port); });`;
const CONSUMER = `
import 'spillway/register';
import { classify, guard, rateLimiter, ShedError, start, type PolicyInput } from 'spillway';
const policy: PolicyInput = { routes: [{ match: '/a', priority: 'low' }] };
export const queued: number = start({ policy }).snapshot().queued;
export const answer: Promise<number> = guard('work', async () => 1);
export const allowed: boolean = rateLimiter({ allow: '5/min' }).take('key').allowed;
export const reasonOf = (error: unknown) => (error instanceof ShedError ? error.reason : undefined);
// @ts-expect-error: were the types lost, this would pass.
classify(() => ({ priority: 'urgent' }));
`;

const home = mkdtempSync(join(tmpdir(), 'spillway-package-'));
const clone = join(home, 'clone');
const tarball = join(home, `spillway-${JSON.parse(read('package.json')).version}.tgz`);
const tool = (name) => join(root, 'node_modules/.bin', name);

async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, env: { ...process.env, NODE_PATH: '' } })).stdout;
  } catch (error) {
    throw new Error(`${error.message}${error.stdout}`);
  }
}

async function install(folder, source) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{}');
  writeFileSync(join(folder, 'app.cjs'), `require('node:http')${SERVE}`);
  writeFileSync(join(folder, 'app.mjs'), `import http from 'node:http';\nhttp${SERVE}`);
  await run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
}

// Packing rebuilds dist/, which other tests are using, so it is done in a copy.
beforeAll(async () => {
  for (const path of filesUnder('.')) cpSync(join(root, path), join(clone, path));
  const git = (...args) => run(clone, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '--message', 'Copy');
  symlinkSync(join(root, 'node_modules'), join(clone, 'node_modules'), 'junction');
  await run(clone, 'npm', 'pack', '--pack-destination', home);
}, INSTALL_MS);
afterAll(() => rmSync(home, { recursive: true, force: true }));

function itWorksIn(cwd) {
  test.each([
    ['--require', 'app.cjs'],
    ['--import', 'app.mjs'],
  ])('%s protects %s, and serves its page and metrics', async (flag, file) => {
    const app = await startApp(file, { cwd, policy: POLICY, preload: [flag, 'spillway/register'] });
    expect([(await fetch(app.url)).status, (await fetch(app.url)).status]).toEqual([200, 429]);
    const [, admin] = await app.printed(/live page at (\S+)\/,/);
    expect(await (await fetch(admin)).text()).toContain('<title>');
    expect(await (await fetch(`${admin}/metrics`)).text()).toContain('spillway_request_refused_total');
    expect(app.output()).not.toMatch(/warning/i);
  });

  test('its command runs', async () => {
    const output = await run(cwd, 'node_modules/.bin/spillway', 'check', 'node_modules/spillway/policies/shadow.yaml');
    expect(output).toContain('is valid');
  });
}

describe('from the tarball', () => {
  const cwd = join(home, 'from-tarball');
  beforeAll(() => install(cwd, tarball), INSTALL_MS);
  itWorksIn(cwd);

  test('the demo runs', async () => {
    const result = JSON.parse(await run(cwd, 'node_modules/.bin/spillway', 'demo', '--duration', '1s', '--json'));
    expect(result.with.served).toBeGreaterThan(0);
  });

  test('it brings no other package, and has no install script', () => {
    const { packages } = JSON.parse(readFileSync(join(cwd, 'package-lock.json'), 'utf8'));
    expect(Object.keys(packages)).toEqual(['', 'node_modules/spillway']);
    expect(Object.keys(packages).filter((name) => packages[name].hasInstallScript)).toEqual([]);
  });

  test('with no policy, serving a request loads no dependency', async () => {
    const report = `http${SERVE.replace("'hello'", 'JSON.stringify(Object.keys(require.cache))')}`;
    const app = await startApp('--eval', { cwd, args: [report] });
    const loaded = await (await fetch(app.url)).json();
    expect(loaded).not.toEqual([]);
    expect(loaded.filter((path) => !/spillway.dist.(register|runtime)\./.test(path))).toEqual([]);
  });

  test('require and import give the same functions', async () => {
    const compare =
      "import('spillway').then(({ guard }) => console.log(guard.name && guard === require('spillway').guard))";
    const script = runNode(['--eval', compare], { cwd });
    expect([await script.exited, script.output().trim()]).toEqual([0, 'true']);
  });

  test('its declarations serve strict ESM and CommonJS projects', async () => {
    for (const file of ['use.mts', 'use.cts']) writeFileSync(join(cwd, file), CONSUMER);
    const strict = ['--strict', '--exactOptionalPropertyTypes', '--skipLibCheck', 'false', '--declaration'];
    const node = ['--module', 'node16', '--lib', 'es2022', '--typeRoots', join(root, 'node_modules/@types')];
    expect(await run(cwd, tool('tsc'), '--noEmit', ...strict, ...node, 'use.mts', 'use.cts')).toBe('');
  });

  test('publint and are-the-types-wrong find nothing', async () => {
    expect(await run(home, tool('publint'), '--strict', tarball)).not.toMatch(/Errors|Warnings/);
    expect(await run(home, tool('attw'), '--no-definitely-typed', tarball)).toContain('No problems found');
  });
});

describe('from a git URL', () => {
  const cwd = join(home, 'from-git');
  beforeAll(() => install(cwd, `git+${pathToFileURL(clone)}`), INSTALL_MS);
  itWorksIn(cwd);
});

test('no lockfile names a registry', () => {
  const lockfiles = filesUnder('.').filter((path) => path.endsWith('package-lock.json'));
  expect(lockfiles).toContain('package-lock.json');
  // A link to a folder is resolved too, but has no scheme.
  expect(lockfiles.filter((path) => /"resolved": "\w+:/.test(read(path)))).toEqual([]);
});
