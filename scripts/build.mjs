// Bundles the source, because one file loads several times faster than a hundred modules.
// Dependencies stay outside the bundle. `--no-types` skips the declarations.
import { execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { bundleReaders } from './bundle-readers.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

const entries = { index: 'src/index.ts', register: 'src/register.ts', cli: 'src/cli/main.ts' };
await build({
  entryPoints: Object.fromEntries(Object.entries(entries).filter(([, file]) => existsSync(file))),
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
await import('./build-page.mjs');
if (!process.argv.includes('--no-types')) {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
}
