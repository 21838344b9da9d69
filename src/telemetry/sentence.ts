import { PRIORITIES, rankOf, type Priority } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { EngineSnapshot, ResourceSnapshot, Shedding } from '../engine/snapshot.ts';

/** Each finishes "Shedding low: ...", given the name of what refused. */
const CAUSES: Record<Reason, (subject: string) => string> = {
  'event-loop': () => 'the event loop is overloaded',
  cpu: () => 'CPU is at its target',
  memory: () => 'memory is at its target',
  saturated: (subject) => `${subject} is saturated`,
  'max-concurrency': (subject) => `${subject} is at its maxConcurrency`,
  abandoned: (subject) => `${subject} is still running work whose callers left`,
  'queue-full': (subject) => `the queue for ${subject} is full`,
  deadline: (subject) => `deadlines pass in the queue for ${subject}`,
  'max-connections': () => 'too many connections are open',
  'max-connections-per-address': () => 'one address has too many connections open',
  'client-left': (subject) => `clients give up in the queue for ${subject}`,
  closing: () => 'the service is shutting down',
  'rate-limit': (subject) => `the rate limit for ${subject} is spent`,
  'limiter-unavailable': () => 'the shared rate limit cannot be checked',
  throttled: (subject) => `${subject} is refusing calls`,
  'breaker-open': (subject) => `the breaker for ${subject} is open`,
};

/** One plain sentence with no full stop, such as "Shedding low: /reports is saturated, limit 14". */
export function describeShedding(snapshot: Pick<EngineSnapshot, 'mode' | 'shedding' | 'gates' | 'resources'>): string {
  const { mode, shedding } = snapshot;
  if (mode === 'off') return 'Off: every request passes untouched';
  if (!shedding) return mode === 'shadow' ? 'Shadow mode: nothing would be shed' : 'Not shedding';
  const resource = shortResource(shedding, snapshot.resources);
  const cause = resource ? describeShortage(resource) + describeMainUser(resource) : describeGate(shedding, snapshot);
  return `${mode === 'shadow' ? 'Shadow mode would shed' : 'Shedding'} ${classesFrom(shedding.priority)}: ${cause}`;
}

/** A guard also refuses when its work hangs, which is no shortage. An inferred resource is known only by its routes. */
function shortResource(
  { gate, reason }: Shedding,
  resources: readonly ResourceSnapshot[],
): ResourceSnapshot | undefined {
  if (reason !== 'saturated' && reason !== 'max-concurrency') return undefined;
  return resources.find(({ name, kind }) => name === gate && kind !== 'inferred');
}

function describeShortage({ name, size, limit }: ResourceSnapshot): string {
  if (limit === undefined) return `${name} is saturated`;
  // Not `inUse`: the sentence outlasts the last refusal, and would then read "full, 0 of 10".
  if (limit === size) return `${name} is full, ${size} of ${size}`;
  return `${name} is saturated, held to ${roundLimit(limit)}${size === undefined ? '' : ` of ${size}`}`;
}

function describeMainUser({ routes: [main] }: ResourceSnapshot): string {
  const percent = Math.round(100 * (main?.share ?? 0));
  return main && percent > 0 ? `; ${main.route} uses ${percent}% of it` : '';
}

function describeGate(shedding: Shedding, snapshot: Pick<EngineSnapshot, 'gates'>): string {
  const cause = CAUSES[shedding.reason](subjectOf(shedding, snapshot));
  return shedding.limit === undefined ? cause : `${cause}, limit ${roundLimit(shedding.limit)}`;
}

function roundLimit(limit: number): number {
  return Number(limit.toFixed(limit < 1 ? 2 : 0));
}

/** Whatever is less important than a refused class is refused too. */
function classesFrom(priority: Priority): string {
  if (priority === 'low') return 'low';
  return rankOf(priority) === PRIORITIES.length - 2 ? `${priority} and low` : `${priority} and below`;
}

function subjectOf(shedding: Shedding, snapshot: Pick<EngineSnapshot, 'gates'>): string {
  if (shedding.gate === 'process') return 'the process';
  const gate = snapshot.gates.find(({ name }) => name === shedding.gate);
  const others = gate?.kind === 'route' ? gate.routes.filter((route) => route !== gate.name) : [];
  if (others.length === 0) return shedding.gate;
  return `${shedding.gate} (with ${others.length === 1 ? others[0] : `${others.length} more routes`})`;
}
