// What a policy adds to start-up, by its size, and what watching its file costs an idle process.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { alternate, printTable, short } from './support/measure.mjs';
import { cacheFolder, importSource, root } from './support/source.mjs';

function policyFile(routes) {
  const file = join(cacheFolder, `policy-${routes}.yaml`);
  const rules = Array.from({ length: routes }, (_, at) => `  - match: GET /api/r${at}/**\n    priority: low\n`);
  mkdirSync(cacheFolder, { recursive: true });
  writeFileSync(file, `routes:\n${rules.join('')}`);
  return file;
}

const MEASURE = `
const { start } = require('spillway');
const [startMs, rss] = [performance.now(), process.memoryUsage.rss()];
start();
console.log(JSON.stringify({ ms: performance.now() - startMs, mb: (process.memoryUsage.rss() - rss) / 1e6 }));`;

const sizes = short ? [0, 2, 1000] : [0, 2, 100, 1000, 10_000];
const starts = await alternate(
  Object.fromEntries(
    sizes.map((routes) => {
      const env = { ...process.env, SPILLWAY_POLICY: routes === 0 ? '' : policyFile(routes) };
      return [routes, () => JSON.parse(execFileSync(process.execPath, ['-e', MEASURE], { cwd: root, env }))];
    }),
  ),
);
printTable(
  'start() in a new process',
  sizes.map((routes) => ({ Routes: routes || 'no policy', ms: starts[routes].ms, 'RSS, MB': starts[routes].mb })),
);

const { backgroundClock, watchFile } = await importSource('config/watch-file.ts', 'platform/clock.ts');
const idleMs = short ? 2000 : 20_000;
const stop = watchFile(policyFile(2), () => {}, backgroundClock);
// V8 tidies its heap some seconds after the work above, which is not the watcher's doing.
await new Promise((resolve) => setTimeout(resolve, short ? 1000 : 12_000));
const before = process.cpuUsage();
await new Promise((resolve) => setTimeout(resolve, idleMs));
const { user, system } = process.cpuUsage(before);
stop();
printTable('Watching a file', [{ Seconds: idleMs / 1000, '% of a core': (user + system) / 10 / idleMs }]);
