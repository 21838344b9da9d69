import { Agent } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { ALGORITHMS } from '../../src/rate/quota.ts';
import { ask, askMany, served, startServer } from '../rate/http.ts';
import { scratch } from '../support/process.ts';

test('four workers hold each limit together, unseen by the app', async () => {
  const queueing = { allow: '1/h', maxWait: '0s' };
  const limits = ALGORITHMS.map((algorithm) => ({
    match: `/${algorithm}`,
    algorithm,
    ...(algorithm === 'leaky-bucket' ? queueing : { allow: '10/h' }),
  }));
  limits.push({ match: '/large', allow: '300/h' });
  const app = await startServer({ args: ['4'], policy: { limits }, env: { IN_CODE: '6/h' } });
  const pids = new Set((await askMany(app, 40)).map(({ body }) => body));
  expect(pids.size).toBe(4);

  for (const { match, allow } of limits) {
    const count = Number.parseInt(allow);
    let passed = 0;
    for (let sent = 0; sent < count + 30; sent += 40) passed += served(await askMany(app, 40, match));
    // A large quota is leased: a worker that gets no more requests may be left holding 1% of it.
    expect(passed, match).toBeLessThanOrEqual(count);
    expect(passed, match).toBeGreaterThanOrEqual(count > 100 ? count - 9 : count);
  }
  expect(served(await askMany(app, 40, '/in-code'))).toBe(6);
  await ask(app, '/reset');
  await expect.poll(async () => (await ask(app, '/in-code')).status, { timeout: 5000 }).toBe(200);

  expect(app.output().match(/primary heard .*/g)).toEqual(Array(4).fill('primary heard "echo of \\"hello\\""'));
  expect(app.output()).not.toMatch(/not answered|fault/);
});

test('while the primary is frozen, each worker enforces its share', async () => {
  const app = await startServer({ args: ['2'], policy: { limits: [{ match: '/api', allow: '10/h' }] } });
  // The primary also hands out connections, so this one must be open before it stops.
  const connected = { ...app, agent: new Agent({ keepAlive: true, maxSockets: 1 }) };
  onTestFinished(() => connected.agent.destroy());
  await ask(connected);
  app.child.kill('SIGSTOP');
  expect(served(await askMany(connected, 8, '/api'))).toBe(5);
  await app.printed(/primary gave no answer within 1000 ms/);
});

test('workers hold a limit together when the primary has no agent', async () => {
  const [policy, env] = [{ limits: [{ allow: '5/h' }] }, { WORKER_PRELOAD: '1', TMPDIR: scratch() }];
  const app = await startServer({ args: ['2'], preload: [], policy, env });
  expect(served(await askMany(app, 60))).toBe(5);
  expect(app.output().match(/primary heard .*/g)).toHaveLength(2);
});
