import { PRIORITIES, rankOf, type Priority } from '../base/priority.ts';
import type { Reason } from '../base/refusal.ts';
import type { EngineSnapshot, Shedding } from '../engine/snapshot.ts';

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
export function describeShedding(snapshot: Pick<EngineSnapshot, 'mode' | 'shedding' | 'gates'>): string {
  const { mode, shedding } = snapshot;
  if (mode === 'off') return 'Off: every request passes untouched';
  if (!shedding) return mode === 'shadow' ? 'Shadow mode: nothing would be shed' : 'Not shedding';
  const cause = CAUSES[shedding.reason](subjectOf(shedding, snapshot));
  const limit =
    shedding.limit === undefined ? '' : `, limit ${Number(shedding.limit.toFixed(shedding.limit < 1 ? 2 : 0))}`;
  return `${mode === 'shadow' ? 'Shadow mode would shed' : 'Shedding'} ${classesFrom(shedding.priority)}: ${cause}${limit}`;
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
