import type { Reporter } from '../../base/reporter.ts';
import type { Claim } from './claim.ts';
import type { Lease } from './queues.ts';

interface Waiter {
  readonly claim: Claim;
  readonly admit: () => void;
  readonly rank: number;
  /** When the agent's queue first chose it. */
  turn: number;
}

/** The requests that are kept out of one library's queue. */
export class Waiters {
  readonly #byLease = new Map<Lease, Waiter>();
  readonly #reporter: Reporter;
  #ranked = false;
  #turns = 0;

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  get count(): number {
    return this.#byLease.size;
  }

  add(claim: Claim, admit: () => void, rank: number): void {
    const { lease } = claim;
    if (rank > 0) this.#ranked = true;
    this.#byLease.set(lease, { claim, admit, rank, turn: Infinity });
    lease.whenGranted(() => this.#granted(lease));
  }

  remove(claim: Claim): void {
    this.#byLease.delete(claim.lease);
  }

  get leases(): Lease[] {
    return [...this.#byLease.keys()];
  }

  /** Sends them all to the library without a slot, for when it is about to fail its own. */
  flush(): void {
    for (const waiter of this.#byLease.values()) {
      waiter.claim.lease.release('ignored');
      this.#admit(waiter);
    }
  }

  #granted(lease: Lease): void {
    const chosen = this.#byLease.get(lease);
    if (chosen) this.#admit(this.#ranked ? this.#yieldToRank(chosen) : chosen);
  }

  /** The app's own priorities come first, so the chosen waiter trades leases with one that outranks it. */
  #yieldToRank(chosen: Waiter): Waiter {
    chosen.turn = Math.min(chosen.turn, this.#turns++);
    let first = chosen;
    for (const other of this.#byLease.values()) {
      if (other.rank < first.rank || (other.rank === first.rank && other.turn < first.turn)) first = other;
    }
    [chosen.claim.lease, first.claim.lease] = [first.claim.lease, chosen.claim.lease];
    this.#byLease.set(chosen.claim.lease, chosen);
    return first;
  }

  #admit({ claim, admit }: Waiter): void {
    this.remove(claim);
    try {
      admit();
    } catch (error) {
      claim.fail('ignored');
      this.#reporter.fault('pool', error);
    }
  }
}
