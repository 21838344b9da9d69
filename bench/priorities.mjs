// Classes that the app names late, and background jobs, on the real libraries:
// node bench/priorities.mjs [recipes] [jobs] [unmarked] [calls] [--short] [--dry]
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { timeCalls } from './priorities/calls.mjs';
import { markedJobs, unmarkedJobs } from './priorities/jobs.mjs';
import { RECIPES_FOLDER, overloadRecipes } from './priorities/recipes.mjs';
import { chosen } from './support/measure.mjs';
import { importSource } from './support/source.mjs';

const parts = { recipes: overloadRecipes, jobs: markedJobs, unmarked: unmarkedJobs, calls: timeCalls };
const names = chosen(Object.keys(parts));
if (!existsSync(join(RECIPES_FOLDER, 'node_modules'))) {
  execSync('npm ci --ignore-scripts --omit=optional --no-audit --no-fund', { cwd: RECIPES_FOLDER, stdio: 'inherit' });
}
const { findRedis, startRedis, findPostgres, startPostgres } = await importSource(
  '../test/support/redis.ts',
  'cli/demo/postgres.ts',
);

const database = await startPostgres(findPostgres());
const redis = await startRedis(findRedis('this benchmark'));
const resources = {
  'The loop': { REDIS_URL: redis.url, DATABASE_URL: '' },
  'A pg pool': { REDIS_URL: redis.url, DATABASE_URL: database.url },
};
try {
  for (const name of names) await parts[name]({ redis, resources });
} finally {
  await Promise.all([redis.stop(), database.stop()]);
}
