// What the app's own rate limiters have done, for snapshots.
import { type LimitSnapshot, newTally, snapshotOf, type Tally } from '../engine/quotas/snapshot.ts';
import type { Limiter } from '../rate/limiter.ts';

interface Group {
  readonly tally: Tally;
  /** Weak, since an app may make limiters and drop them without closing them. */
  readonly limiters: Set<WeakRef<Limiter>>;
}

/** Names become labels of metrics. Limiters past this many share the name `other`. */
const MOST_NAMES = 200;

const groups = new Map<string, Group>();
let dropped: FinalizationRegistry<() => void> | undefined;

/** Limiters of one name share a tally, which outlives them. */
export function tallyFor(wanted: string, limiter: Limiter): Tally {
  const name = groups.size < MOST_NAMES || groups.has(wanted) ? wanted : 'other';
  const group = groups.get(name) ?? { tally: newTally(), limiters: new Set() };
  const reference = new WeakRef(limiter);
  groups.set(name, group);
  group.limiters.add(reference);
  (dropped ??= new FinalizationRegistry((forget) => forget())).register(limiter, forgetter(group, reference));
  return group.tally;
}

function forgetter({ limiters }: Group, reference: WeakRef<Limiter>): () => void {
  return () => limiters.delete(reference);
}

export function limitersInCode(): LimitSnapshot[] {
  return Array.from(groups, ([name, { tally, limiters }]) => {
    const alive = [...limiters].flatMap((reference) => reference.deref() ?? []);
    return snapshotOf(name, 'code', tally, alive);
  });
}
