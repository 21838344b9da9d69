// The process's one agent, and the public functions that reach it.
import { Agent } from './agent.ts';
import { admit } from './api/admit.ts';
import { createBackground } from './api/background.ts';
import { batch } from './api/batch.ts';
import { current, withPriority } from './api/context.ts';
import { createGuard } from './api/guard.ts';
import { rateLimiter } from './api/rate-limiter.ts';
import { watchPool, type WatchPoolOptions } from './attach/pools/watch.ts';
import { ShedError } from './base/refusal.ts';
import { loadFirstPolicy } from './config/first-policy.ts';
import { loadPolicy } from './config/load.ts';
import { PolicyError } from './config/policy-error.ts';
import type { Classifier } from './engine/classification.ts';
import type { PolicyInput } from './policy/policy.ts';
import type { AgentSnapshot } from './telemetry/snapshot.ts';

export interface StartOptions {
  /** A policy, or the path of a policy file. By default it is found as the preload finds it. */
  readonly policy?: string | PolicyInput | undefined;
}

export interface RunningAgent {
  snapshot(): AgentSnapshot;
  /** Replaces the policy. A bad one throws a PolicyError, and the last good one stays. */
  update(policy: string | PolicyInput): void;
  /** Lets everything through from now on, and releases every timer, port and connection. */
  stop(): void;
}

let agent: Agent | undefined;
let handle: RunningAgent | undefined;
let classifiers: readonly Classifier[] = [];
let appReadsContext = false;

function createAgent(policy: StartOptions['policy']): Agent {
  const created = new Agent(loadFirstPolicy(policy));
  created.engine.requests.classifiers = classifiers;
  created.appReadsContext = appReadsContext;
  return created;
}

/** Protects every server in the process. If an agent is running already, it is returned, with any new policy applied. */
function start({ policy }: StartOptions = {}): RunningAgent {
  if (agent && policy !== undefined) agent.replace(loadPolicy(policy));
  const started = (agent ??= createAgent(policy));
  started.attach();
  return (handle ??= {
    snapshot: () => started.snapshot(),
    update(next) {
      if (agent !== started) throw new Error('This agent has been stopped. Call start() for a new one.');
      started.replace(loadPolicy(next));
    },
    stop() {
      if (agent !== started) return;
      agent = handle = undefined;
      started.stop();
    },
  });
}

/** The same for the preload, where servers that exist already need not be looked for. */
function preload(): void {
  (agent ??= createAgent(undefined)).attach(false);
}

/** Tags requests before admission. The first callback that answers wins. Returns the function that removes it. */
function classify(classifier: Classifier): () => void {
  if (typeof classifier !== 'function') throw new TypeError('classify() takes a function.');
  const use = (next: readonly Classifier[]): void => {
    classifiers = next;
    if (agent) agent.engine.requests.classifiers = next;
  };
  use([...classifiers, classifier]);
  return () => use(classifiers.filter((other) => other !== classifier));
}

/** Guards and jobs need the engine, but a script that uses them has not asked for its servers to be protected. */
function active(): Agent {
  agent ??= createAgent(undefined);
  agent.activate();
  return agent;
}

/** Spends one retry from the budget of a guard or a listed host. False means: give up. */
function mayRetry(target: string | URL): boolean {
  return agent?.outbound.mayRetry(target) ?? true;
}

function noteImported(): void {
  appReadsContext = true;
  if (agent) agent.appReadsContext = true;
}

const own = {
  preload,
  start,
  classify,
  current,
  withPriority,
  admit,
  background: createBackground(() => active().engine.jobs),
  guard: createGuard(() => active().outbound),
  mayRetry,
  watchPool: (pool: unknown, options?: WatchPoolOptions): void =>
    watchPool((agent ??= createAgent(undefined)).queues, pool, options),
  rateLimiter,
  batch,
  ShedError,
  PolicyError,
  noteImported,
};

/** A second copy of the package uses the first one's functions, so that each request is counted once. */
export const runtime: typeof own = ((globalThis as Record<symbol, unknown>)[Symbol.for('spillway')] ??=
  own) as typeof own;
