// Bundles the source, because one file loads several times faster than a hundred modules.
// Dependencies stay outside the bundle. `--no-types` skips the declarations.
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { bundleReaders } from './bundle-readers.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

const entryPoints = { index: 'src/index.ts', register: 'src/register.ts' };
const options = {
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  packages: 'external',
  define: await bundleReaders(),
  // Folds constants into the code that uses them.
  minifySyntax: true,
  logLevel: 'warning',
};
await build({ ...options, entryPoints: { ...entryPoints, cli: 'src/cli/main.ts' }, format: 'esm', splitting: true });
// Node 22 cannot require an ES module once an earlier preload has registered loader hooks, as Sentry does.
await build({
  ...options,
  entryPoints,
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  define: { ...options.define, 'import.meta.url': 'bundleUrl' },
  banner: { js: `'use strict';\nconst bundleUrl = require('node:url').pathToFileURL(__filename).href;` },
});
await import('./build-page.mjs');
if (!process.argv.includes('--no-types')) await import('./build-types.mjs');
