import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { hookHttp } from '../../../src/attach/outgoing/http.ts';
import { hookUndici } from '../../../src/attach/outgoing/undici.ts';
import { hookPools } from '../../../src/attach/pools/hooks.ts';
import { Hosts } from '../../../src/outbound/hosts.ts';
import { startHttpServer } from '../../support/http-server.ts';
import { findMariadb, startMariadb } from '../../support/mariadb.ts';
import { findMongodb, startMongodb } from '../../support/mongodb.ts';
import { findPostgres, startPostgres } from '../../support/postgres.ts';
import { root } from '../../support/process.ts';
import { installPackages } from '../../telemetry/support.ts';
import { createQueues } from './queues.ts';

export const here = (...path) => join(root, 'test/attach/pools', ...path);
export const load = createRequire(here('drivers/'));
export const loadExtra = createRequire(here('packages/'));
export const installExtras = () => installPackages('../attach/pools/packages', 'some pool tests');

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 2 });

const SERVERS = {
  postgres: [findPostgres, startPostgres],
  mariadb: [findMariadb, startMariadb],
  mongodb: [findMongodb, startMongodb],
  http: [() => process.execPath, startHttpServer],
};

/** Runs the servers for the length of the file. Those that this machine has get a key at once, and a value later. */
export function useServers() {
  const servers = {};
  for (const [name, [find, start]] of Object.entries(SERVERS)) {
    const program = find(`the pool tests on ${name}`);
    if (!program) continue;
    servers[name] = undefined;
    beforeAll(async () => void (servers[name] = await start(program)));
    afterAll(() => servers[name]?.stop());
  }
  return servers;
}

/** Hooks the pools until the test ends, and then checks that there was no fault. */
export function hook(queues = createQueues()) {
  const hosts = new Hosts();
  const outgoing = { hosts: () => hosts, queues, reporter: queues.reporter };
  const unhooks = [hookPools(queues), hookHttp(outgoing), hookUndici(outgoing)];
  const unhook = () => unhooks.forEach((each) => each());
  onTestFinished(() => {
    unhook();
    expect(queues.faults).toEqual([]);
  });
  return Object.assign(queues, { unhook });
}

/** What an app can see of a result. */
export const outcome = (promise) =>
  promise.then(
    (value) => ({ value }),
    (error) => ({ error: error.constructor.name, message: error.message, code: error.code }),
  );

/** Waits until no lease is held or waited for. */
export const settled = (queue) => eventually(() => expect(queue).toMatchObject({ held: 0, waiting: 0 }));
