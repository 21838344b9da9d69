// Runs the benchmarks one after another: `npm run bench -- [--short] [--dry] [NAME...]`.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { chosen } from './support/measure.mjs';
import { root } from './support/source.mjs';

const folder = join(root, 'bench');
const names = readdirSync(folder)
  .filter((file) => file.endsWith('.mjs') && file !== 'run.mjs')
  .map((file) => basename(file, '.mjs'))
  .sort();
const flags = process.argv.slice(2).filter((argument) => argument.startsWith('--'));

const failed = [];
for (const name of chosen(names)) {
  console.log(`\n## ${name}`);
  const startMs = performance.now();
  const { status } = spawnSync(process.execPath, [join(folder, `${name}.mjs`), ...flags], {
    cwd: root,
    stdio: 'inherit',
  });
  console.log(`\n${name} took ${Math.round((performance.now() - startMs) / 1000)} s`);
  if (status !== 0) failed.push(name);
}
if (failed.length > 0) {
  console.error(`\nFailed: ${failed.join(', ')}`);
  process.exitCode = 1;
}
