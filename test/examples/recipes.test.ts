import { createRequire } from 'node:module';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { until } from '../attach/net/support.ts';
import { read } from '../support/files.ts';
import { findPostgres, startPostgres } from '../support/postgres.ts';
import { root, runNode } from '../support/process.ts';
import { findRedis, startRedis } from '../support/redis.ts';
import { installPackages } from '../telemetry/support.ts';

const FOLDER = 'examples/recipes';
const SUITES = "the recipes' tests";
const [postgresProgram, redisProgram] = [findPostgres(SUITES), findRedis(SUITES)];
const ready = postgresProgram && redisProgram && installPackages(`../../${FOLDER}`, SUITES);
const require = createRequire(join(root, FOLDER, 'package.json'));
let database;
let redis;

/** With room for one waiter, refusals need no clock. */
async function startRecipe(file) {
  const policy = { ...parse(read(`${FOLDER}/spillway.yaml`)), queue: { maxLength: 1, maxWait: '50s' } };
  const source = `const agent = require('spillway').start();
    process.stdin.on('data', (id) => console.log('state ' + id, JSON.stringify(agent.snapshot())));
    import('./${FOLDER}/${file}');`;
  const app = runNode(['--eval', source], {
    policy,
    env: { PORT: '0', DATABASE_URL: database.url, REDIS_URL: redis.url },
  });
  const [, port] = await app.printed(/^port (\d+)$/m);
  let asked = 0;
  async function state() {
    app.child.stdin.write(String(++asked));
    return JSON.parse((await app.printed(new RegExp(`^state ${asked} (.*)\\n`, 'm')))[1]);
  }
  async function count(priority, field) {
    const rows = (await state()).traffic.filter((row) => row.priority === priority);
    return rows.reduce((sum, row) => sum + row[field], 0);
  }
  return { url: `http://127.0.0.1:${port}`, state, count, output: app.output };
}

/** Stops every query of the recipes, and gives the function that lets them go on. */
async function lockTable() {
  const client = new pg.Client(database.url);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query('begin; lock table example_orders');
  return () => client.query('commit');
}

/** Sends minor requests to a pool that is held until one is refused, and then a major one. Gives both answers. */
async function overload(app, { minor, major, majorClass }) {
  const unlock = await lockTable();
  const sent = [];
  let refusal;
  /** Resolves once the request has been counted, or waits in admit(). */
  function send(request) {
    sent.push(request().then((answer) => (answer.ok === false ? (refusal = answer) : answer)));
    return until(async () => {
      const { traffic, resources } = await app.state();
      expect(traffic.reduce((sum, row) => sum + row.offered, resources[0].queuedAtDoor)).toBe(sent.length);
    });
  }
  while (!refusal) await send(minor);
  await send(major);
  await unlock();
  const answer = (await Promise.all(sent)).at(-1);
  expect(await app.count(majorClass, 'admitted')).toBe(1);
  expect(refusal.status).toBe(503);
  expect(refusal.headers.get('retry-after')).toMatch(/^[1-9]\d*$/);
  expect(await app.count('low', 'offered')).toBeGreaterThan(await app.count('low', 'admitted'));
  expect((await app.state()).faults).toEqual({});
  expect(app.output()).not.toContain('ShedError');
  return { refusal: await refusal.text(), answer };
}

describe.skipIf(!ready)('the recipes', () => {
  beforeAll(async () => {
    [database, redis] = await Promise.all([startPostgres(postgresProgram), startRedis(redisProgram)]);
    for (const plan of ['paid', 'free'])
      await redis.call('set', `session:${plan}`, JSON.stringify({ user: plan, plan }));
  });
  afterAll(() => Promise.all([database?.stop(), redis?.stop()]));

  test('GraphQL Yoga refuses a report, whatever it is named, and serves a checkout', async () => {
    const app = await startRecipe('graphql.js');
    const headers = { 'content-type': 'application/json' };
    const ask = (query) => () =>
      fetch(`${app.url}/graphql`, { method: 'POST', headers, body: JSON.stringify({ query }) });
    const { refusal, answer } = await overload(app, {
      minor: ask('query checkout { checkout: salesReport }'),
      major: ask('mutation { checkout }'),
      majorClass: 'critical',
    });
    expect(JSON.parse(refusal).errors).toMatchObject([{ extensions: { code: 'ERR_SPILLWAY_SHED' } }]);
    expect(await answer.json()).toEqual({ data: { checkout: 'done' } });
    expect(await (await ask('{ products }')()).json()).toEqual({ data: { products: 'done' } });
    expect((await (await ask('{ nothing }')()).json()).errors[0].message).toContain('Cannot query field');
  });

  test.each(['httpBatchLink', 'httpBatchStreamLink'])(
    'tRPC refuses a whole batch of reports from %s, and serves one with a checkout',
    async (link) => {
      const app = await startRecipe('trpc.js');
      const trpc = require('@trpc/client');
      const clientWith = (send) =>
        trpc.createTRPCClient({ links: [trpc[link]({ url: `${app.url}/trpc`, fetch: send })] });
      const codes = [];
      const reports = () =>
        new Promise((resolve) => {
          const { salesReport } = clientWith(async (...args) => {
            const response = await fetch(...args);
            resolve(response.clone());
            return response;
          });
          for (const call of [salesReport.query(), salesReport.query()])
            call.catch(({ data }) => codes.push(data?.code));
        });
      const client = clientWith(fetch);
      const { answer } = await overload(app, {
        minor: reports,
        major: () => Promise.all([client.saveDraft.mutate(), client.checkout.mutate()]),
        majorClass: 'critical',
      });
      expect(new Set(codes)).toEqual(new Set(['SERVICE_UNAVAILABLE']));
      expect(answer).toEqual(['done', 'done']);
    },
  );

  test('a free plan is refused, and a paid one is served', async () => {
    const app = await startRecipe('plans.js');
    const search = (cookie) => () => fetch(`${app.url}/api/search`, { headers: { cookie } });
    const { refusal, answer } = await overload(app, {
      minor: search('sid=free'),
      major: search('theme=dark; sid=paid'),
      majorClass: 'high',
    });
    expect(JSON.parse(refusal).error).toContain('The request was refused');
    expect(await answer.json()).toBe('done');
    for (const cookie of ['', 'sid=expired']) expect((await search(cookie)()).status).toBe(200);
  });

  test("BullMQ's jobs wait for a pool that is held, and none fails", async () => {
    const app = await startRecipe('jobs.js');
    const queue = new (require('bullmq').Queue)('mail', { connection: { host: '127.0.0.1', port: redis.port } });
    onTestFinished(() => queue.close());
    const unlock = await lockTable();
    await queue.addBulk(Array.from({ length: 30 }, () => ({ name: 'welcome' })));
    await until(async () => expect((await app.state()).background.running).toBeGreaterThan(0));
    const answer = fetch(app.url);
    await unlock();
    expect(await (await answer).text()).toBe('done');
    await until(async () =>
      expect(await queue.getJobCounts('completed', 'failed')).toEqual({ completed: 30, failed: 0 }),
    );
  });
});
