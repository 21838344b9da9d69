// Installs and builds the hosts that are too heavy for the default install.
import { execFileSync, execSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { NEXT_ENV } from './hosts.mjs';

process.chdir(fileURLToPath(new URL('heavy', import.meta.url)));
execSync('npm ci --ignore-scripts --no-audit --no-fund', { stdio: 'inherit' });
await build({
  absWorkingDir: process.cwd(),
  entryPoints: ['nest.ts'],
  outfile: 'dist/nest.mjs',
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  tsconfigRaw: { compilerOptions: { experimentalDecorators: true } },
});
execFileSync(process.execPath, ['node_modules/next/dist/bin/next', 'build', 'next'], {
  env: { ...process.env, ...NEXT_ENV },
  stdio: 'inherit',
});
