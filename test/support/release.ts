import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { root } from './process.ts';

/** The release that wrote format v1 to Redis. */
const RELEASE = '6f316ce';

/** The path of a module that exports that release's `rateLimiter`, built from git history. */
export function releasedRateLimiter() {
  const cache = join(root, 'node_modules/.cache');
  const built = join(cache, `spillway-${RELEASE}.mjs`);
  if (existsSync(built)) return built;
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, 'release-'));
  const input = execFileSync('git', ['archive', RELEASE, 'src'], { cwd: root, maxBuffer: 2 ** 26 });
  execFileSync('tar', ['-x', '-C', folder], { input });
  const outfile = join(folder, 'built.mjs');
  const entryPoints = [join(folder, 'src/api/rate-limiter.ts')];
  buildSync({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', packages: 'external' });
  renameSync(outfile, built);
  rmSync(folder, { recursive: true });
  return built;
}
