/**
 * A `counter` and a `histogram` only grow. A `level` goes up and down, and adds up across processes.
 * A `gauge` does not add up: the highest stands for a cluster.
 */
export type MetricKind = 'counter' | 'histogram' | 'level' | 'gauge';

export interface Metric {
  readonly kind: MetricKind;
  readonly unit: string;
  readonly description: string;
}

const metric = (kind: MetricKind, unit: string, description: string): Metric => ({ kind, unit, description });

/** Every metric, by its name after `spillway.`. docs/metrics.md lists the same, and a test compares them. */
export const METRICS = {
  'request.offered': metric('counter', '{request}', 'Requests and guarded calls that arrived.'),
  'request.admitted': metric('counter', '{request}', 'Those that were started.'),
  'request.delayed': metric('counter', '{request}', 'Those that were started after a wait.'),
  'request.degraded': metric('counter', '{request}', 'Those that were started and told to do less.'),
  'request.refused': metric('counter', '{request}', 'Those that were refused, or in shadow mode would have been.'),
  'request.completed': metric('counter', '{request}', 'Those that have ended.'),
  'request.time': metric('counter', 's', 'Total time from arrival to the end, of those that have ended.'),
  'request.duration': metric('histogram', 's', 'Time from arrival to the end.'),
  'request.active': metric('level', '{request}', 'Requests that are running.'),
  'queue.time': metric('counter', 's', 'Total time from arrival to the start.'),
  'queue.wait': metric('histogram', 's', 'Time from arrival to the start, of those that waited.'),
  'queue.depth': metric('level', '{request}', 'Requests that are waiting.'),
  'gate.limit': metric('level', '{request}', 'The concurrency limit. Absent or 0 while the gate has none.'),
  'gate.active': metric('level', '{request}', 'Work that holds a slot of the gate.'),
  'gate.queued': metric('level', '{request}', 'Work that waits for a slot of the gate.'),
  shedding: metric('level', '{process}', 'Processes that are shedding, by cause and by the highest class refused.'),

  'resource.limit': metric(
    'level',
    '{slot}',
    'The slots that may be in use at once. Absent or 0 while there is no limit.',
  ),
  'resource.size': metric('level', '{slot}', 'A pool size or a maxConcurrency. Absent or 0 if it has neither.'),
  'resource.active': metric('level', '{slot}', 'Slots that are in use.'),
  'resource.queued': metric('level', '{call}', 'Work that has started, and waits for a slot.'),
  'resource.queued_at_door': metric(
    'level',
    '{request}',
    'Requests that have not started, because their routes use it.',
  ),
  'resource.time': metric('counter', 's', 'Total time for which its slots have been held.'),
  'resource.route_time': metric('counter', 's', 'The part of that time for which a route held them.'),

  pressure: metric('gauge', '1', 'Each signal that has a target, divided by that target.'),
  'event_loop.lag': metric('gauge', 's', 'How late the event loop runs.'),
  'event_loop.target': metric('gauge', 's', 'The target for event loop lag.'),
  'event_loop.utilization': metric('gauge', '1', 'The share of time in which the event loop is busy.'),
  'cpu.usage': metric('gauge', '{cpu}', 'Cores in use, child processes included.'),
  'cpu.target': metric('gauge', '{cpu}', 'The target for cores in use.'),
  'memory.usage': metric('gauge', 'By', 'Memory in use.'),
  'memory.target': metric('gauge', 'By', 'The target for memory in use.'),

  'quota.allowed': metric('counter', '{request}', 'Requests that a rate limit allowed.'),
  'quota.refused': metric('counter', '{request}', 'Requests that a rate limit refused, or in shadow would have.'),
  'quota.keys': metric('level', '{key}', 'Keys that a rate limit holds in memory.'),
  'quota.evicted': metric('counter', '{key}', 'Keys forgotten early, because the limit was at its memory cap.'),
  'redis.clients': metric('level', '{process}', 'Processes whose connection to Redis is up, and down.'),
  'redis.commands': metric('counter', '{command}', 'Commands that shared limits sent to Redis.'),
  'redis.errors': metric('counter', '{command}', 'Commands that failed or came too late.'),
  'redis.fallbacks': metric('counter', '{decision}', 'Decisions that shared limits made without Redis.'),

  'breaker.state': metric('level', '{process}', 'Processes in which the breaker is closed, open, and half-open.'),
  'breaker.opened': metric('counter', '{event}', 'Times that the breaker opened.'),
  'outbound.throttled': metric('gauge', '1', 'The share of normal calls that the throttle drops.'),
  'outbound.pacing': metric('level', '{call}', 'Calls that wait for their rate limit.'),
  'outbound.retries': metric('counter', '{retry}', 'Retries that the retry budget granted, and denied.'),

  'connection.open': metric('level', '{connection}', 'Open connections, waiting ones included.'),
  'connection.waiting': metric('level', '{connection}', 'Connections that wait for their turn.'),
  'connection.pace': metric('level', '{connections_per_second}', 'The pace. Absent or 0 while there is none.'),
  'connection.accepted': metric('counter', '{connection}', 'Connections handed to the app.'),
  'connection.delayed': metric('counter', '{connection}', 'Those that waited first, or in shadow mode would have.'),
  'connection.wait_time': metric('counter', 's', 'Total time that they waited.'),
  'connection.abandoned': metric('counter', '{connection}', 'Connections whose client left while they waited.'),
  'connection.refused': metric('counter', '{connection}', 'Connections refused, or that shadow mode would refuse.'),

  'policy.active': metric('level', '{process}', 'Processes that run each version of the policy.'),
  faults: metric('counter', '{fault}', 'Faults inside the agent or its callbacks. Each one let the work through.'),
} as const;

export type MetricName = keyof typeof METRICS;

export function eachMetric(): [MetricName, Metric][] {
  return Object.entries(METRICS) as [MetricName, Metric][];
}

export function onlyGrows(name: MetricName): boolean {
  return METRICS[name].kind === 'counter' || METRICS[name].kind === 'histogram';
}
