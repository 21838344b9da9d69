import { rankOf } from '../../base/priority.ts';
import type { MetricName } from '../metrics/catalogue.ts';
import type { Labels } from '../metrics/readings.ts';
import { describeShedding } from '../sentence.ts';
import type { Status } from './status.ts';
import { servingSnapshots, type Survey } from './survey.ts';
import type { Window } from './traffic.ts';

/** A worker that has missed this much time is blocked, not merely late. */
const SILENT_MS = 3_000;
const MAX_NAMES = 3;

/** In a cluster, the worker that sheds the most important class speaks for all. */
export function headlineOf(survey: Survey): Pick<Status, 'state' | 'summary'> {
  const snapshots = servingSnapshots(survey);
  const shedding = snapshots.filter((snapshot) => snapshot.shedding);
  const [worst] = shedding.sort((a, b) => rankOf(a.shedding!.priority) - rankOf(b.shedding!.priority));
  if (!worst) {
    const first = snapshots[0]!;
    return { state: first.mode === 'off' ? 'off' : 'healthy', summary: describeShedding(first) };
  }
  const where = snapshots.length > 1 ? ` (in ${shedding.length} of ${snapshots.length} workers)` : '';
  return { state: worst.mode === 'shadow' ? 'shadow-shedding' : 'shedding', summary: describeShedding(worst) + where };
}

/** Trouble that the one sentence about overload does not cover. */
export function noticesOf(survey: Survey, { readings, growth, seconds }: Window): string[] {
  const { workers } = survey;
  const notices: string[] = [];
  const mention = (names: readonly unknown[], sentence: (list: string) => string): void => {
    const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : '';
    if (names.length > 0) notices.push(sentence(names.slice(0, MAX_NAMES).join(', ') + more));
  };
  const labelsOf = (name: MetricName): Labels[] => Array.from(readings.of(name).values(), ({ labels }) => labels);

  const spent = [...growth.of('quota.refused').values()].filter(({ labels }) => !labels.shadow);
  mention(
    spent.map(({ labels }) => labels.limit),
    (list) => `Rate limits are refusing requests: ${list}.`,
  );
  const proxy = servingSnapshots(survey).find(({ quotas }) => quotas?.unlistedProxy)?.quotas!.unlistedProxy;
  if (proxy) notices.push(proxy);
  if (labelsOf('redis.clients').some(({ state }) => state === 'down')) {
    notices.push('Redis is unreachable, so shared limits are using their fallback.');
  }
  const open = labelsOf('breaker.state').filter(({ state }) => state !== 'closed');
  mention(
    open.map(({ route }) => route),
    (list) => `Circuit breakers are open: ${list}.`,
  );
  const waiting = readings.total('connection.waiting');
  if (waiting > 0) notices.push(`New connections are being paced: ${waiting} waiting.`);
  const dropped = growth.total('connection.refused', ({ shadow }) => !shadow);
  if (dropped > 0) notices.push(`Connections are being refused: ${Math.ceil(dropped / seconds)} a second.`);
  const silent = workers.filter(({ ageMs }) => ageMs > SILENT_MS);
  mention(
    silent.map(({ id }) => id),
    (list) => `Workers are not answering, so their figures are old: ${list}.`,
  );
  const versions = [...new Set(workers.map(({ snapshot }) => snapshot.policy.version))];
  if (versions.length > 1) mention(versions, (list) => `Workers run different policies: ${list}.`);
  mention(
    labelsOf('faults').map(({ stage }) => stage),
    (list) => `The agent has had faults, which are in the log: ${list}.`,
  );
  return notices;
}
