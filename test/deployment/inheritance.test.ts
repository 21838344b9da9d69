// The preload's flags reach children, which may start where `spillway` does not resolve.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runNode, scratch } from '../support/process.ts';
import { writeApp } from './support.ts';

const PARENT = `
  const options = { cwd: process.env.ELSEWHERE };
  require('node:child_process').fork(options.cwd + '/child.cjs', options).on('exit', (code) => (process.exitCode = code));`;
const CHILD = `
  const { file } = globalThis[Symbol.for('spillway')].start().snapshot().policy;
  console.log(require('node:path').basename(file), process.title);`;

test.each([
  [[], '--title=kept --require spillway/register'],
  [[], '-r "spillway/register" --title "kept"'],
  [[], '--import=spillway/register --title kept'],
  [[], '--title kept --require ./node_modules/spillway/dist/register.cjs'],
  [['--title=kept', '--require', 'spillway/register'], ''],
  [['--import', 'spillway/register', '--title=kept'], ''],
])('after %j and NODE_OPTIONS=%j, a child in another folder runs, with the policy', async (flags, options) => {
  const cwd = writeApp(join(scratch(), 'my app'), { 'parent.cjs': PARENT, 'own.yaml': '{}' });
  const env = { NODE_OPTIONS: options, SPILLWAY_POLICY: 'own.yaml', ELSEWHERE: scratch({ 'child.cjs': CHILD }) };
  const app = runNode([...flags, 'parent.cjs'], { cwd, env });
  expect([await app.exited, app.output()]).toEqual([0, 'own.yaml kept\n']);
});

test("another package's preload is left as it is", async () => {
  const cwd = writeApp(scratch(), { 'dist/register.js': '' });
  const env = { NODE_OPTIONS: '-r ./dist/register.js' };
  const app = runNode(['-r', 'spillway/register', '-p', 'process.env.NODE_OPTIONS'], { cwd, env });
  expect([await app.exited, app.output()]).toEqual([0, '-r ./dist/register.js\n']);
});
