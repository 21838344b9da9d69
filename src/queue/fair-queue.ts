import { Chain } from '../base/chain.ts';
import { type Account, Accounts } from './accounts.ts';
import { chargeFor, Flow, Place } from './flow.ts';
import { Precedence, RoundRobin } from './round-robin.ts';
import { Cutoff } from './turns.ts';
import type { Party, Waiter } from './waiter.ts';

const MOST_SPARED = 32;
const HANDFUL = 4;
/** Refusing work that costs less than this share of the mean saves too little to spoil a visit for. */
const CHEAP_SHARE = 1 / 4;
const COST_MEMORY = 64;
/**
 * A caller that was served this lately has a visit under way, which goes on up to a wider cut-off. With no cut-off at
 * all, a lull would let in more visits than can finish.
 */
const UNDER_WAY = { withinMs: 10_000, cutoffs: 1.5 };

const noPrice = (): number => 0;

/**
 * The waiters of one priority. Callers get equal shares of cost. Under strain that would cost every visitor a request,
 * so light callers then go first, as one crowd whose members take turns. So do the visitors within a heavy caller's share.
 */
export class FairQueue<W extends Waiter> {
  /** Oldest first. Each waiter is in one of the three, by how long it may wait under overload. */
  readonly impatient = new Chain<Place<W>>();
  readonly inTurn = new Chain<Place<W>>();
  readonly patient = new Chain<Place<W>>();
  readonly #crowd = new Flow<W>();
  readonly #flows = new RoundRobin<number | undefined, Flow<W>>();
  readonly #precedence = new Precedence();
  readonly #accounts = new Accounts();
  /** Of those that share. */
  #lines = 0;
  #totalCost = 0;
  #meanCost = 0;
  #costs = 0;

  constructor() {
    this.#crowd.cutoff = new Cutoff();
  }

  get size(): number {
    return this.impatient.size + this.inTurn.size + this.patient.size;
  }

  get meanCostMs(): number {
    return this.#meanCost;
  }

  /** Undefined if it is empty. */
  get oldest(): W | undefined {
    return older(older(this.impatient.first?.item.waiter, this.inTurn), this.patient);
  }

  /** `intervalMs` is the time between starts. */
  add(waiter: W, strained: boolean, intervalMs: number): Place<W> {
    this.#costs = this.size === 0 ? 1 : Math.min(this.#costs + 1, COST_MEMORY);
    this.#meanCost += (waiter.costMs - this.#meanCost) / this.#costs;
    const place = this.#place(waiter, strained, intervalMs);
    place.flow.add(place, this.#quantum);
    place.byAge = this.#ageGroupOf(place).push(place);
    if (place.standing !== 'sharing') return place;
    if (place.line.size === 1 && this.#lines++ === 0) this.#totalCost = 0;
    this.#totalCost += waiter.costMs;
    return place;
  }

  remove(place: Place<W>, served: boolean, now: number): void {
    const { flow, waiter, account } = place;
    this.#ageGroupOf(place).remove(place.byAge);
    flow.remove(place);
    if (flow.size === 0 && flow !== this.#crowd) this.#flows.delete(waiter.caller?.id);
    if (served && account) {
      account.servedAt = now;
      flow.cutoff!.learn(place.share);
    }
    if (place.standing !== 'sharing') return;
    if (place.line.size === 0) this.#lines--;
    this.#totalCost -= waiter.costMs;
  }

  /** The oldest impatient waiter that joined before `time`, and is out of turn or in a line that holds at least its share. */
  excessBefore(time: number): W | undefined {
    let link = this.impatient.first;
    for (let looked = 0; link && link.item.waiter.queuedAt < time && looked < MOST_SPARED; looked++, link = link.next) {
      const { waiter, standing, line } = link.item;
      if (standing === 'out-of-turn') return waiter;
      // Among a few lines, a handful of waiters is chance and not greed.
      if (line.size <= HANDFUL && this.#lines <= 2 * HANDFUL) continue;
      if (line.size * waiter.costMs >= (0.75 * this.#totalCost) / this.#lines) return waiter;
    }
    return undefined;
  }

  /** Picks the next waiter and charges its caller. The queue must not be empty. */
  choose(staleBefore: number): W {
    const quantum = this.#quantum;
    const heavy = this.#precedence.minorGoes(this.#crowd.size > 0, this.#flows.size > 0);
    const waiter = (heavy ? this.#flows.next(quantum, noPrice) : this.#crowd).choose(quantum, staleBefore);
    if (heavy) this.#flows.charge(chargeFor(waiter, quantum));
    this.#precedence.charge(heavy, chargeFor(waiter, quantum));
    return waiter;
  }

  get #quantum(): number {
    return 1.5 * this.#meanCost;
  }

  #ageGroupOf({ waiter, standing }: Place<W>): Chain<Place<W>> {
    if (waiter.patient) return this.patient;
    return standing === 'in-turn' ? this.inTurn : this.impatient;
  }

  #place(waiter: W, strained: boolean, intervalMs: number): Place<W> {
    const { caller, visitor } = waiter;
    const account = caller && this.#charge(caller, waiter, intervalMs);
    if (strained && account?.light) return this.#takeTurn(waiter, this.#crowd, caller!, account, intervalMs);
    const flow = this.#flows.get(caller?.id) ?? this.#flows.add(caller?.id, new Flow(), this.#quantum);
    // While all will be served, a caller's requests keep their order.
    if (!strained) return new Place(waiter, flow, 'sharing', undefined);
    const visitorAccount = account && visitor && this.#charge(visitor, waiter, intervalMs);
    if (!visitorAccount?.light) return new Place(waiter, flow, 'sharing', waiter.route);
    flow.cutoff ??= account!.cutoff ??= new Cutoff();
    return this.#takeTurn(waiter, flow, visitor!, visitorAccount, intervalMs);
  }

  #charge({ id }: Party, waiter: W, intervalMs: number): Account {
    const account = this.#accounts.of(id);
    account.charge(waiter.costMs / this.#meanCost, waiter.queuedAt, intervalMs);
    return account;
  }

  #takeTurn(waiter: W, flow: Flow<W>, { id, position }: Party, account: Account, intervalMs: number): Place<W> {
    const now = waiter.queuedAt;
    const cutoff = flow.cutoff!;
    const share = cutoff.share(now, intervalMs);
    const reach = now - account.servedAt < UNDER_WAY.withinMs ? UNDER_WAY.cutoffs : 1;
    const inTurn = position < reach * share;
    const cheap = waiter.costMs < CHEAP_SHARE * this.#meanCost;
    const place = new Place(waiter, flow, inTurn || cheap ? 'in-turn' : 'out-of-turn', id);
    place.position = position;
    place.share = Math.max(share, position / reach);
    if (inTurn || !cheap) place.account = account;
    return place;
  }
}

function older<W extends Waiter>(waiter: W | undefined, { first }: Chain<Place<W>>): W | undefined {
  return first && (!waiter || first.item.waiter.queuedAt < waiter.queuedAt) ? first.item.waiter : waiter;
}
