// Bundles the source, because one file loads several times faster than a hundred modules.
// Dependencies stay outside the bundle. `--no-types` skips the declarations.
import { rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { bundleReaders } from './bundle-readers.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

await build({
  entryPoints: { index: 'src/index.ts', register: 'src/register.ts', cli: 'src/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  packages: 'external',
  define: await bundleReaders(),
  logLevel: 'warning',
});
// Node can require an ES module, but TypeScript lets most CommonJS projects import only CommonJS.
for (const name of ['index', 'register']) {
  writeFileSync(`dist/${name}.cjs`, `module.exports = require('./${name}.js');\n`);
}
await import('./build-page.mjs');
if (!process.argv.includes('--no-types')) await import('./build-types.mjs');
