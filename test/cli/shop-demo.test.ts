import { chmodSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findPostgres, startPostgres } from '../../src/cli/demo/postgres.ts';
import { filesUnder, read } from '../support/files.ts';
import { runNode, scratch } from '../support/process.ts';
import { findProgram } from '../support/programs.ts';

const postgres = findProgram('postgres', { suites: "the shop demo's tests", condaPackage: 'postgresql' });

/** `leftBehind()` lists what is in its temporary folder. */
function runDemo(args, env) {
  const TMPDIR = scratch();
  // Under root, the server runs as nobody.
  chmodSync(TMPDIR, 0o755);
  const demo = runNode(['dist/cli.js', 'demo', 'shop', ...args], { env: { DATABASE_URL: '', TMPDIR, ...env } });
  // SIGTERM lets it stop its services.
  onTestFinished(() => (demo.child.kill('SIGTERM'), demo.exited));
  return { ...demo, leftBehind: () => readdirSync(TMPDIR) };
}

test('the shop does not import the agent', () => {
  const sources = filesUnder('examples/shop').filter((path) => path.endsWith('.js'));
  expect(sources.map((path) => /['"]spillway/.test(read(path)))).toEqual([false, false]);
});

test('with no PostgreSQL, the message says what to do', () => {
  expect(() => findPostgres([scratch()])).toThrow(/needs PostgreSQL.*Install it.*or set DATABASE_URL/);
});

describe.skipIf(!postgres)('the shop demo', () => {
  const PATH = postgres && `${dirname(postgres)}:${process.env.PATH}`;

  test('serves every checkout with the agent and not without, and names the pool and the report', async () => {
    const demo = runDemo(['--duration', '6s'], { PATH });
    expect(await demo.exited, demo.output()).toBe(0);
    const served = (name) =>
      new RegExp(`^\\| ${name} +\\| served +\\| +(\\S+)% \\| +(\\S+)% \\|`, 'm')
        .exec(demo.output())
        .slice(1)
        .map(Number);
    expect(served('critical')[0]).toBeLessThan(100);
    expect(served('critical')[1], demo.output()).toBe(100);
    expect(served('normal, no database')[1], demo.output()).toBe(100);
    expect(served('low')[1]).toBeLessThan(100);
    expect(demo.output()).toMatch(
      /Spillway said: Shedding .*: postgres 127\.0\.0\.1:\d+\/shop is .*; \/reports\/sales uses \d+% of it/,
    );
    expect(demo.leftBehind()).toEqual([]);
  });

  test('uses DATABASE_URL, and prints no password', async () => {
    const database = await startPostgres(findPostgres([dirname(postgres)]));
    onTestFinished(() => database.stop());
    const demo = runDemo([], { DATABASE_URL: database.url });
    await demo.printed(/Measuring its capacity/);
    expect(demo.output()).toContain('schema example_shop of DATABASE_URL');
    expect(demo.output()).not.toContain(new URL(database.url).password);
    expect(demo.leftBehind()).toEqual([]);
  });

  test('removes its database when it is interrupted', async () => {
    const demo = runDemo([], { PATH });
    await demo.printed(/Measuring its capacity/);
    expect(demo.leftBehind()).toHaveLength(1);
    demo.child.kill('SIGINT');
    expect([await demo.exited, demo.leftBehind()]).toEqual([130, []]);
  });
});
