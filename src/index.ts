import type { ShedError as ShedErrorInstance } from './base/refusal.ts';
import type { PolicyError as PolicyErrorInstance } from './config/policy-error.ts';
import { runtime } from './runtime.ts';

runtime.noteImported();

export const { start, classify, current, withPriority, guard, mayRetry, rateLimiter, batch, ShedError, PolicyError } =
  runtime;
export const { admit, background, watchPool } = runtime;
export type ShedError = ShedErrorInstance;
export type PolicyError = PolicyErrorInstance;

export type { AdmitOptions } from './api/admit.ts';
export type { BackgroundOptions } from './api/background.ts';
export type { BatchCallOptions, Batched, BatchOptions } from './api/batch.ts';
export type { Current } from './api/context.ts';
export type { GuardOptions } from './api/guard-options.ts';
export type { RateLimiter, RateLimiterOptions, RateLimitResult, SharedRateLimiter } from './api/rate-limiter.ts';
export type { Priority } from './base/priority.ts';
export type { Reason } from './base/refusal.ts';
export type { RequestFacts } from './base/request.ts';
export type { Classification, Classifier } from './engine/classification.ts';
export type { Decision } from './engine/snapshot.ts';
export type { PolicyInput } from './policy/policy.ts';
export type { RunningAgent, StartOptions } from './runtime.ts';
export type { AgentSnapshot } from './telemetry/snapshot.ts';
