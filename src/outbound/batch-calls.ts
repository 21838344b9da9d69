// A batch function may load through a batch itself, as a dataloader does for each item's parent. When that leads back
// to the same batch, the calls that hold its slots wait for items that need one.

/** One run of a batch function. */
export class BatchCall {
  readonly owner: BatchCalls;
  /** How many of the items that it added to each batch have no outcome yet. */
  readonly awaited = new Map<BatchCalls, number>();

  constructor(owner: BatchCalls) {
    this.owner = owner;
  }

  get running(): boolean {
    return this.owner.running.has(this);
  }

  countItems(batch: BatchCalls, change: 1 | -1): void {
    const count = (this.awaited.get(batch) ?? 0) + change;
    if (count > 0) this.awaited.set(batch, count);
    else this.awaited.delete(batch);
  }
}

/** The running calls of one batch. */
export class BatchCalls {
  readonly running = new Set<BatchCall>();
  /** Called when one of them adds an item to another batch, and so may have a slot to lend. */
  readonly onWait: () => void;

  constructor(onWait: () => void) {
    this.onWait = onWait;
  }

  /** Those that do not wait for this same batch. The others have lent their slots. */
  get working(): number {
    let count = 0;
    for (const call of this.running) if (call.awaited.size === 0 || !waitsFor(call, this, new Set())) count++;
    return count;
  }

  /** Whether this is `other`, or one of its calls waits for `other`, however indirectly. */
  leadsTo(other: BatchCalls, seen = new Set<BatchCalls>()): boolean {
    if (this === other) return true;
    if (seen.has(this)) return false;
    seen.add(this);
    for (const call of this.running) if (waitsFor(call, other, seen)) return true;
    return false;
  }
}

function waitsFor(call: BatchCall, batch: BatchCalls, seen: Set<BatchCalls>): boolean {
  for (const awaited of call.awaited.keys()) if (awaited.leadsTo(batch, seen)) return true;
  return false;
}
