// The part of the contract that depends on how a library is loaded.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { root, runNode, scratch } from '../../support/process.ts';
import { here, hook, load, settled } from './support.ts';

const AGENT = 'spillway/register';
const policy = { routes: ['low', 'critical'].map((priority) => ({ match: `/${priority}`, priority })) };

/** Loads a copy of the driver's packages, whose own dependencies are the project's. */
function loadCopy(driver, version) {
  const folder = scratch();
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  for (const name of driver.packages) {
    const copy = join(folder, 'app/node_modules', name);
    cpSync(join(root, 'node_modules', name), copy, { recursive: true, filter: (path) => !/\.(ts|map)$/.test(path) });
    const manifest = JSON.parse(readFileSync(join(copy, 'package.json'), 'utf8'));
    writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, version: version ?? manifest.version }));
  }
  return createRequire(join(folder, 'app/'))(driver.module);
}

export function copiesContract(driver, server) {
  const testIf = (feature, ...rest) => driver.lacks.includes(feature) || test(...rest);

  async function queryWith(library) {
    const pool = driver.open(library, { url: server().url, size: 1 });
    expect(await Promise.all([pool.query(), pool.query()])).toEqual([1, 1]);
    await pool.end();
  }

  testIf('copies', 'sees each copy of the library', async () => {
    const queues = hook();
    const copies = [load(driver.module), loadCopy(driver)];
    expect(copies[1]).not.toBe(copies[0]);
    for (const copy of copies) await queryWith(copy);
    expect(queues.opened.map(({ name }) => name)).toEqual(Array(2).fill(driver.resource(server().port)));
    for (const queue of queues.opened) await settled(queue);
  });

  testIf('versions', 'leaves an unknown version untouched', async () => {
    const queues = hook();
    await queryWith(loadCopy(driver, '99.0.0'));
    expect(queues.opened).toEqual([]);
  });
}

/** One process runs every driver, since starting one costs more than its queries. */
export function processContract(drivers, servers, hasTracer) {
  const [tracer, libraries] = [here('packages/tracer.cjs'), here('apps/libraries.cjs')];

  async function run(preloads, app, env) {
    const urls = Object.fromEntries(Object.entries(servers).map(([name, { url }]) => [name, url]));
    const args = [...preloads.flatMap((file) => ['--require', file]), app];
    const SPILLWAY_PATH = preloads.includes(AGENT) ? join(root, 'dist/index.cjs') : '';
    const { printed, exited } = runNode(args, { policy, env: { URLS: JSON.stringify(urls), SPILLWAY_PATH, ...env } });
    const report = JSON.parse((await printed(/^report (.*)\n/m))[1]);
    expect(await exited).toBe(0);
    return report;
  }

  const resourceOf = (driver) => driver.resource(servers[driver.server].port);

  function expectSeen(report, nameOf = resourceOf) {
    for (const driver of drivers) {
      expect(report[driver.name], driver.name).toMatchObject({
        served: ['critical', 'low', 'low'],
        whileFull: [{ size: 1, inUse: 1, queued: 3 }],
      });
      // Pools on one database are numbered.
      expect(report[driver.name].whileFull[0].name.replace(/ #\d+$/, '')).toBe(nameOf(driver));
    }
    expect([report.leftBusy, report.faults]).toEqual([[], {}]);
  }

  test.each(['app.cjs', 'app.mjs'])('a critical request overtakes low ones in %s', async (app) => {
    expectSeen(await run([AGENT], here('apps', app)));
  });

  let bareSpans;
  test.skipIf(!hasTracer).each([
    ['before the agent', [tracer, AGENT]],
    ['after the agent', [AGENT, tracer]],
    ['with the libraries, before the agent', [tracer, libraries, AGENT]],
  ])('a tracer that loads %s makes the spans that it makes alone', async (_, preloads) => {
    bareSpans ??= await run([tracer], here('apps/app.cjs'));
    const report = await run(preloads, here('apps/app.cjs'));
    expectSeen(report);
    for (const { name: title, span } of drivers) {
      const spansIn = (from) => from[title].spans.filter((name) => span.test(name));
      expect(spansIn(report), title).not.toEqual([]);
      expect(spansIn(report), title).toEqual(spansIn(bareSpans));
    }
  });

  test('watchPool() shows the pools that a bundle hides', async () => {
    // The libraries name drivers that are not installed, and the bundle runs where it can find none.
    const manifests = ['knex', 'sequelize', 'mongodb', 'pg'].map((name) =>
      JSON.parse(readFileSync(join(root, 'node_modules', name, 'package.json'), 'utf8')),
    );
    const optional = manifests.flatMap((manifest) => Object.keys(manifest.peerDependenciesMeta ?? {}));
    const external = [...optional, 'oracledb'].filter((name) => name !== 'pg' && name !== 'mysql2');
    const app = join(scratch(), 'bundle.cjs');
    const entryPoints = [here('apps/bundled.cjs')];
    buildSync({ entryPoints, outfile: app, bundle: true, platform: 'node', external, logLevel: 'error' });
    const hidden = await run([AGENT], app);
    const hides = (driver) => !driver.lacks.includes('hiding');
    for (const driver of drivers)
      expect(hidden[driver.name].whileFull, driver.name).toHaveLength(hides(driver) ? 0 : 1);
    const nameOf = (driver) => (hides(driver) ? `my ${driver.name}` : resourceOf(driver));
    expectSeen(await run([AGENT], app, { WATCH: 'yes' }), nameOf);
  });
}
