import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { root, runNode, scratch, startApp } from '../support/process.ts';

/** Lays the package out as npm would: its listed files, and so no Express. */
function install() {
  const folder = scratch();
  const { files } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  for (const file of ['package.json', ...files].filter((name) => existsSync(join(root, name)))) {
    cpSync(join(root, file), join(folder, 'node_modules/spillway', file), { recursive: true });
  }
  return folder;
}

function runDemo(cli, args, cwd) {
  const demo = runNode([cli, 'demo', '--duration', '1s', ...args], { cwd, env: { NODE_PATH: '' } });
  // SIGTERM lets it stop its services.
  onTestFinished(() => (demo.child.kill('SIGTERM'), demo.exited));
  return demo;
}

test('the demo overloads the Express example both ways, with its live page up', async () => {
  const demo = runDemo('dist/cli.js', []);
  const [, livePage] = await demo.printed(/Live page: (\S+)/);
  await vi.waitFor(async () => expect((await fetch(livePage)).headers.get('content-type')).toMatch(/html/), 20_000);

  expect(await demo.exited).toBe(0);
  expect(demo.output()).toContain('unchanged Express app');
  expect(demo.output()).toMatch(/Without Spillway \| With Spillway/);
  for (const name of ['critical', 'normal', 'low']) {
    expect(demo.output()).toMatch(new RegExp(`\\| ${name} +\\| served in time +\\| +[\\d.]+% \\| +[\\d.]+% \\|`));
  }
  await expect(fetch(livePage)).rejects.toThrow();
});

test('installed without Express, the demo says so, and runs on node:http', async () => {
  const demo = runDemo('node_modules/spillway/dist/cli.js', ['--json'], install());
  let stdout = '';
  demo.child.stdout.on('data', (part) => (stdout += part));
  expect(await demo.exited, demo.output()).toBe(0);

  const result = JSON.parse(stdout);
  expect(demo.output()).toContain('unchanged node:http app');
  expect(result.with.offered).toBe(result.without.offered);
  expect(result.without.refused).toBe(0);
  expect(result.with.served).toBeGreaterThan(0);
});

test('installed without its packages, the shop demo says which to install', async () => {
  const demo = runDemo('node_modules/spillway/dist/cli.js', ['shop'], install());
  expect(await demo.exited).toBe(1);
  expect(demo.output()).toContain('npm install express pg');
});

test.each(['server.js', 'plain-server.js'])('the example %s serves fresh passwords', async (file) => {
  const { url } = await startApp(`examples/password-service/${file}`, { preload: [], env: { PORT: '0' } });
  const responses = await Promise.all([
    fetch(`${url}/reset`, { method: 'POST' }),
    fetch(`${url}/password`),
    fetch(`${url}/suggestion`),
  ]);
  const bodies = await Promise.all(responses.map((response) => response.json()));
  for (const body of bodies)
    expect(body).toMatchObject({
      password: expect.stringMatching(/^.{20}$/),
      hash: expect.stringMatching(/^[\da-f]{64}$/),
    });
  expect(new Set(bodies.map((body) => body.password)).size).toBe(3);
  expect((await fetch(`${url}/reset`)).status).toBe(404);
});
