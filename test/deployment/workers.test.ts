// Workers that share a policy with no Redis: threads, and a cluster whose primary has no agent.
import { chmodSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runNode, scratch } from '../support/process.ts';
import { eventually, scraped, send } from '../telemetry/support.ts';
import { expectWholeProduct, FIVE_OF_TWELVE, freePort, here, LIMIT, statusAt, statusesOf } from './support.ts';

const PRELOAD = ['--require', 'spillway/register'];
const SOCKETS = `spillway-${process.geteuid()}`;

async function startThreads(preload, env, servers, policy = {}) {
  const admin = await freePort();
  const temporary = scratch();
  const app = runNode([...preload, here('apps/threads.cjs')], {
    policy: { limits: [LIMIT], admin: { port: admin }, ...policy },
    env: { IN_CODE: '5/h', TMPDIR: temporary, ...env },
  });
  await app.printed(new RegExp(`(port \\d+\\n[^]*){${servers}}`));
  const urls = [...app.output().matchAll(/^port (\d+)/gm)].map(([, port]) => `http://127.0.0.1:${port}`);
  return { ...app, urls, admin: `http://127.0.0.1:${admin}`, temporary };
}

test.each([
  ['three threads', PRELOAD, {}, 3, 3],
  ['three threads, and a main thread that serves too', PRELOAD, { MAIN_SERVES: '1' }, 4, 3],
  ["the threads of a cluster's workers", PRELOAD, { PROCESSES: '2', MAIN_SERVES: '1' }, 8, 8],
  ['three threads whose main thread has no agent', [], { THREAD_PRELOAD: '1' }, 3, 3],
])('%s keep one limit, and have one admin port', async (_, preload, env, servers, workers) => {
  const app = await startThreads(preload, env, servers);
  await expectWholeProduct(app.urls, app.admin, workers);
  expect(await statusesOf(app.urls, '/in-code')).toEqual(FIVE_OF_TWELVE);
  expect(app.output().match(/live page at/g)).toHaveLength(1);
  expect(app.output()).not.toMatch(/the app heard|fault|in use/);
  // A parent that has an agent needs no file.
  expect(readdirSync(app.temporary)).toEqual(env.THREAD_PRELOAD ? [SOCKETS] : []);
});

test('the counts of a thread that ends are kept', async () => {
  const app = await startThreads(PRELOAD, {}, 3);
  await expectWholeProduct(app.urls, app.admin, 3);
  await send(`${app.urls.pop()}/end`);
  await eventually(async () => expect((await statusAt(app.admin)).workers).toHaveLength(2));
  expect(scraped((await send(`${app.admin}/metrics`)).body, 'spillway_request_offered_total', '/limited')).toBe(12);
  expect(await statusesOf(app.urls, '/limited', 2)).toEqual([429, 429]);
});

test('workers find each other again when their folder is removed', async () => {
  const app = await startThreads([], { THREAD_PRELOAD: '1' }, 3);
  await eventually(async () => expect((await statusAt(app.admin)).workers).toHaveLength(3));
  rmSync(join(app.temporary, SOCKETS), { recursive: true });
  await eventually(() => expect(readdirSync(join(app.temporary, SOCKETS))).not.toEqual([]));
  await expectWholeProduct(app.urls, app.admin, 3);
});

test('workers do not start, and say why, if their folder is open to other users', async () => {
  const temporary = scratch();
  mkdirSync(join(temporary, SOCKETS));
  chmodSync(join(temporary, SOCKETS), 0o777);
  const env = { THREAD_PRELOAD: '1', TMPDIR: temporary };
  const app = runNode([here('apps/threads.cjs')], { policy: { limits: [LIMIT] }, env });
  await app.exited;
  expect(app.output()).toMatch(/need a folder.*is open to other users\. Set TMPDIR/);
  expect(app.output()).not.toMatch(/^port/m);
});

test("a share of the CPU is divided among a cluster's processes", async () => {
  const targetsOf = async (env, servers) => {
    const app = await startThreads(PRELOAD, env, servers, { targets: { cpu: '90%' } });
    return async () => (await statusAt(app.admin)).signals.find(({ name }) => name === 'cpu').target;
  };
  const [alone, together] = await Promise.all([targetsOf({}, 3), targetsOf({ PROCESSES: '2' }, 6)]);
  await eventually(async () => expect((await together()) / (await alone())).toBeCloseTo(0.5, 1));
});
