// The agent runs from source in this process, so that any of its parts can be made to throw.
import { once } from 'node:events';
import { createServer, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Dispatcher } from '../../src/loop/dispatcher.ts';
import { Spacing } from '../../src/loop/spacing.ts';
import { Agent } from '../../src/agent.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { PressureLimit } from '../../src/limit/pressure.ts';
import { Quotas } from '../../src/engine/quotas/quotas.ts';
import { Door } from '../../src/engine/resources/door.ts';
import { Inference } from '../../src/engine/resources/inference.ts';
import { SeenResource } from '../../src/engine/resources/seen-resource.ts';
import { RequestUsage } from '../../src/engine/resources/usage.ts';
import { Running } from '../../src/engine/running.ts';
import { Tally } from '../../src/engine/tally.ts';
import { WaitingRoom } from '../../src/engine/waiting-room.ts';
import { Identity } from '../../src/policy/identity.ts';
import { Router } from '../../src/policy/router.ts';
import { WaitQueue } from '../../src/queue/wait-queue.ts';
import { ProcessSignals } from '../../src/signals/signals.ts';
import { Announcer } from '../../src/telemetry/announcer.ts';
import { clientOf, eventually, PATIENT, statuses, times } from './support.ts';

const POLICY = {
  trustedProxies: 'loopback',
  routes: [{ match: '/**', maxConcurrency: 2 }],
  limits: [{ allow: '100000/s' }],
  queue: PATIENT,
};

function fail() {
  throw new Error('injected');
}

const breaking = (owner, method) => () => vi.spyOn(owner.prototype, method).mockImplementation(fail);

function breakCommit() {
  const { claim } = Quotas.prototype;
  vi.spyOn(Quotas.prototype, 'claim').mockImplementation(function (...args) {
    return Object.assign(claim.apply(this, args), { commit: fail });
  });
}

afterEach(() => vi.restoreAllMocks());

test.each([
  ['routing', breaking(Router, 'resolve')],
  ['identity: priority', breaking(Identity, 'priority')],
  ['identity: deadline', breaking(Identity, 'budgetMs')],
  ['identity: caller', breaking(Identity, 'caller')],
  ['classify', ({ engine }) => (engine.requests.classifiers = [fail])],
  ['quota claim', breaking(Quotas, 'claim')],
  ['quota commit', breakCommit],
  ['queueing', breaking(WaitQueue, 'add')],
  ['expiring', breaking(WaitQueue, 'overdue')],
  ['choosing a waiter', breaking(WaitQueue, 'choose')],
  ['choosing a limiter', breaking(WaitingRoom, 'nextLimiter')],
  ['load signals', breaking(ProcessSignals, 'load')],
  ['memory signals', breaking(ProcessSignals, 'memory')],
  ['the process controller', breaking(PressureLimit, 'review')],
  ['inference: a sample', breaking(Inference, 'complete')],
  ['inference: a review', breaking(Inference, 'review')],
  ['a door: whether it is open', breaking(Door, 'closedForMs')],
  ['a door: a review', breaking(Door, 'review')],
  ['a resource: asking', breaking(SeenResource, 'ask')],
  ['a resource: releasing', breaking(SeenResource, 'release')],
  ['a resource: a review', breaking(SeenResource, 'review')],
  ['learning what a route uses', breaking(RequestUsage, 'end')],
  ['the decision listener', ({ engine }) => engine.observe(fail)],
  ['the announcer', breaking(Announcer, 'follow')],
  ['completion', breaking(Tally, 'complete')],
  ['the sweep', breaking(Running, 'sweep')],
  ['the dispatcher: on arrival', breaking(Dispatcher, 'mayRunInline')],
  ['the dispatcher: after a start', breaking(Dispatcher, 'noteStarted')],
  ['the dispatcher: in a turn', breaking(Spacing, 'observe')],
  ['the dispatcher: readiness', breaking(WaitingRoom, 'readyInMs')],
])(
  'a throw in %s is counted and logged once, and every request is served once',
  async (_, inject) => {
    const stderr = vi.spyOn(process.getBuiltinModule('node:fs'), 'writeSync').mockReturnValue(0);
    const agent = new Agent(loadPolicy(POLICY));
    agent.attach();
    let handled = 0;
    const pool = agent.queues.open('pool', 'pool', 2);
    const server = createServer(async (_, response) => {
      handled++;
      const lease = pool.acquire();
      if (lease.waiting) await new Promise((resolve) => lease.whenGranted(resolve));
      await sleep(45);
      lease.release('success');
      response.end();
    });
    onTestFinished(async () => {
      agent.stop();
      server.close();
      // Its last sweeps must not meet the next test's fault.
      for (let sweep = 0; sweep < 2; sweep++) await sleep(25);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { send } = clientOf(server.address().port);

    // A route has a door only once it has been seen to use the pool.
    await eventually(async () => {
      await send('/');
      expect(agent.snapshot().resources[0].routes).toHaveLength(1);
    });
    handled = 0;

    inject(agent);
    const answers = [];
    const counted = () => Object.values(agent.reporter.faults()).some((count) => count > 1);
    for (let round = 0; round < 40 && !counted(); round++)
      answers.push(...(await Promise.all(times(6, () => send('/')))));
    expect(counted()).toBe(true);
    expect(statuses(answers)).toEqual([200]);
    expect(handled).toBe(answers.length);

    const stages = stderr.mock.calls.flatMap(([, line]) => /fault in (\S+),.*injected/.exec(line)?.[1] ?? []);
    expect(stages).toEqual(Object.keys(agent.reporter.faults()));
    vi.restoreAllMocks();
    await eventually(() => expect(agent.snapshot()).toMatchObject({ inFlight: 0, queued: 0 }));
    expect(agent.snapshot().gates.filter(({ inFlight }) => inFlight !== 0)).toEqual([]);
    expect(agent.snapshot().resources[0]).toMatchObject({ inUse: 0, queued: 0, queuedAtDoor: 0 });
  },
  20_000,
);

test('a request whose refusal throws is served', async () => {
  const agent = new Agent(loadPolicy({ limits: [{ allow: '1/h' }], log: { level: 'silent' } }));
  agent.attach();
  const server = createServer((_, response) => response.end());
  onTestFinished(() => {
    agent.stop();
    server.close();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { send } = clientOf(server.address().port);
  expect([(await send('/')).status, (await send('/')).status]).toEqual([200, 429]);

  vi.spyOn(ServerResponse.prototype, 'writeHead').mockImplementationOnce(fail);
  expect((await send('/')).status).toBe(200);
  expect(agent.reporter.faults()).toEqual({ refusal: 1 });
});
