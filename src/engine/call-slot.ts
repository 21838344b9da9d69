import type { Link } from '../base/chain.ts';
import type { Refusal } from '../base/refusal.ts';
import { guarded } from '../base/reporter.ts';
import type { Calls, Target } from './calls.ts';
import { Permit, type Work } from './permit.ts';
import type { Use } from './resources/usage.ts';
import type { Ending, Progress, Terms, Transport } from './transport.ts';

/** Whoever makes a call. */
export interface Caller {
  /** The wait is over. With no refusal, the call is to start. */
  decided(refusal: Refusal | undefined): void;
  progress(): Progress;
}

const TRANSPORT: Transport<CallSlot> = {
  start: (slot) => slot.decided(undefined),
  refuse: (slot, _terms, refusal) => slot.decided(refusal),
  progress: (slot) => slot.caller.progress(),
  watch: (slot, permit) => slot.adopt(permit as Permit),
};

/**
 * One call's hold on a guard or a listed host: a pass, a permit, or the slot of the call that it is nested in.
 * Waiting for a slot while holding one could deadlock, so a call lends its own, to one nested call at a time.
 */
export class CallSlot {
  readonly caller: Caller;
  refusal: Refusal | undefined = undefined;
  startedAt = 0;
  readonly #calls: Calls;
  readonly #target: Target;
  #permit: Permit | undefined = undefined;
  #pass: Link<Work<unknown>> | undefined = undefined;
  #use: Use | undefined = undefined;
  #entered = false;
  #turn = -1;
  #outer: CallSlot | undefined = undefined;
  #borrower: CallSlot | undefined = undefined;
  #nestedWaiters: Set<CallSlot> | undefined = undefined;
  /** Set once its own work has ended. The slot stays taken while it is lent. */
  #ending: Ending | undefined = undefined;

  constructor(calls: Calls, target: Target, caller: Caller) {
    this.#calls = calls;
    this.#target = target;
    this.caller = caller;
  }

  get waiting(): boolean {
    return this.#permit?.waiting === true;
  }

  get running(): boolean {
    return this.#permit?.running === true && this.#ending === undefined;
  }

  /** Whether a nested call might find no slot, and so needs to know of this one. */
  get mayBlockNested(): boolean {
    const { rules, seen } = this.#target;
    return this.#outer !== undefined || rules.cap?.isScarce === true || seen.saturation.limit < Infinity;
  }

  /** Afterwards it is `waiting`, has a `refusal`, or is to start. `within` are the calls that it runs inside. */
  enter(terms: Terms, within: readonly CallSlot[] | undefined): void {
    const { admission, fastPath, host } = this.#calls;
    const { route, seen } = this.#target;
    // A job is never refused for want of capacity.
    const rules = terms.job ? { ...this.#target.rules, maxWaitMs: Infinity } : this.#target.rules;
    const outer = (this.#outer = within?.findLast((slot) => slot.#target === this.#target && slot.running));
    const work = { exchange: this, transport: TRANSPORT, route, request: undefined, terms, rules };
    if (fastPath.isOpen(route) && !rules.cap?.isScarce && !outer && terms.deadlineAt === Infinity) {
      if (rules.cap) rules.cap.slots.inFlight++;
      route.passes.spend(terms.rank);
      this.startedAt = route.passes.grantedAt;
      this.#pass = fastPath.follow(work);
    } else {
      const now = host.loop.now();
      const permit = (this.#permit = new Permit(admission, work, now));
      if (!outer) this.#use = guarded(host.reporter, 'resource', () => seen.ask(terms.usage, terms.rank, now));
      else if (outer.#borrower) (outer.#nestedWaiters ??= new Set()).add(this);
      else outer.#lendTo(this);
      if (admission.arrive(permit, now)) {
        this.#turn = fastPath.turn();
        this.decided(undefined);
        admission.keep(permit);
      }
    }
    this.#entered = true;
  }

  decided(refusal: Refusal | undefined): void {
    this.refusal = refusal;
    this.startedAt = this.#permit!.startedAt;
    if (this.#outer) this.#outer.#nestedWaiters?.delete(this);
    if (refusal) this.release('ignored');
    else this.#use?.grant();
    if (this.#entered) this.caller.decided(refusal);
  }

  adopt(permit: Permit): void {
    this.#dropPass();
    this.#permit = permit;
  }

  /** Gives the slot back, or leaves the queue. */
  release(ending: Ending): void {
    const { fastPath, host } = this.#calls;
    const permit = this.#permit;
    if (!permit) {
      fastPath.settle(this.#pass!);
      return this.#dropPass();
    }
    this.#ending = ending;
    if (this.#borrower) return;
    const { measured } = permit;
    permit.cancel();
    permit.finish(ending);
    guarded(host.reporter, 'resource', () => {
      const { route, seen } = this.#target;
      const now = host.loop.now();
      // What never left the event loop waited for other work on it, and not for the dependency.
      const telling = measured && this.#turn !== fastPath.turn();
      seen.release(this.#use, now, measured ? now - permit.startedAt : 0, telling ? ending : 'ignored');
      route.resource!.follow(now);
    });
    if (measured && !permit.scope) fastPath.renew(permit);
    if (this.#outer) this.#outer.#takeBack(this);
  }

  /** A pass counts against a cap too, for its one turn of the loop. */
  #dropPass(): void {
    const cap = this.#pass?.item.rules.cap;
    this.#pass = undefined;
    if (!cap) return;
    cap.slots.inFlight--;
    this.#calls.admission.resources.wake();
  }

  #lendTo(nested: CallSlot): void {
    this.#borrower = nested;
    nested.#permit!.borrowed = true;
  }

  #takeBack(nested: CallSlot): void {
    this.#nestedWaiters?.delete(nested);
    if (this.#borrower !== nested) return;
    this.#borrower = undefined;
    if (this.#ending) return this.release(this.#ending);
    const [next] = this.#nestedWaiters ?? [];
    if (!next) return;
    this.#lendTo(next);
    this.#calls.admission.reconsider(next.#permit!);
  }
}
