// Makes a fresh clone ready: installs the dependencies if they are missing, then builds.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync(new URL('../node_modules/esbuild', import.meta.url))) {
  execSync('npm ci --include=dev --ignore-scripts --prefer-offline --no-audit --no-fund', {
    cwd: new URL('..', import.meta.url),
    stdio: 'inherit',
  });
}
await import('./build.mjs');
