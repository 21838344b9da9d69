import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { root, runNode, scratch } from './process.ts';

/** Asks for a program from a new process, in a checkout of its own whose PATH holds only `programs`. */
function checkout(programs) {
  const folder = scratch(programs);
  for (const name of Object.keys(programs)) chmodSync(join(folder, name), 0o755);
  const contents =
    "import { findProgram } from './test/support/programs.ts'; console.log(findProgram('tool', { suites: 'the tool tests' }));";
  buildSync({
    stdin: { contents, resolveDir: root },
    bundle: true,
    platform: 'node',
    outfile: join(folder, 'ask.cjs'),
  });
  async function ask(CI = '') {
    const asker = runNode(['ask.cjs'], { cwd: folder, env: { PATH: folder, CI } });
    return { code: await asker.exited, output: asker.output().trim() };
  }
  return { folder, ask };
}

test('a program on PATH is used as it is', async () => {
  const { folder, ask } = checkout({ tool: '' });
  expect((await ask()).output).toBe(join(folder, 'tool'));
});

test('test files that ask at once install it once', async () => {
  const micromamba = '#!/bin/sh\necho "$@" >> calls; /bin/sleep 0.3; /bin/mkdir -p "$5/bin"';
  const { folder, ask } = checkout({ micromamba });
  for (const { output } of await Promise.all([ask(), ask(), ask()]))
    expect(output).toMatch(/\.tools\/tool\/bin\/tool$/);
  expect(readFileSync(join(folder, 'calls'), 'utf8')).toMatch(/^create .* conda-forge tool\n$/);
});

test('a missing program is a named skip, and in CI a failure', async () => {
  const { ask } = checkout({});
  expect(await ask()).toMatchObject({
    code: 0,
    output: expect.stringMatching(/Skipping the tool tests.*micromamba create/),
  });
  expect(await ask('true')).toMatchObject({
    code: 1,
    output: expect.stringMatching(/tool is needed for the tool tests/),
  });
});
