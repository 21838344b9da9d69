import { Chain, type Link } from '../base/chain.ts';
import type { Account } from './accounts.ts';
import { Precedence, RoundRobin } from './round-robin.ts';
import type { Waiter } from './waiter.ts';
import type { Cutoff } from './turns.ts';

/** A spare start goes to the best placed of so many of the newest that are out of turn. */
const SPARE_CHOICES = 32;
/** A charge is capped at this many quanta, which bounds the rounds that one choice can take. */
const MOST_QUANTA = 32;

/**
 * - `in-turn`, `out-of-turn`: a light caller's work, under strain.
 * - `sharing`: any other work, which gets its fair share.
 */
export type Standing = 'in-turn' | 'out-of-turn' | 'sharing';

/** Where a waiter stands, so that it can leave in constant time. */
export class Place<W extends Waiter> {
  readonly waiter: W;
  readonly flow: Flow<W>;
  readonly standing: Standing;
  /** Of its line. */
  readonly key: unknown;
  position = 0;
  /** The cut-off that it met or, if that left it out, the least that would not have. */
  share = 1;
  /** Unset if it was let in for being cheap, which begins no visit. */
  account: Account | undefined = undefined;
  line!: Chain<Place<W>>;
  inLine!: Link<Place<W>>;
  byAge!: Link<Place<W>>;

  constructor(waiter: W, flow: Flow<W>, standing: Standing, key: unknown) {
    this.waiter = waiter;
    this.flow = flow;
    this.standing = standing;
    this.key = key;
  }
}

type Lines<W extends Waiter> = RoundRobin<unknown, Chain<Place<W>>>;

export function chargeFor({ costMs }: Waiter, quantum: number): number {
  return Math.min(costMs, MOST_QUANTA * quantum);
}

/** The waiters of one heavy caller, or of all light ones. Those in turn go first, then those out of turn, then the rest. */
export class Flow<W extends Waiter> {
  size = 0;
  cutoff: Cutoff | undefined = undefined;
  #inTurn: Lines<W> | undefined = undefined;
  #sharing: Lines<W> | undefined = undefined;
  readonly #outOfTurn = new Chain<Place<W>>();
  readonly #precedence = new Precedence();

  add(place: Place<W>, quantum: number): void {
    const lines = this.#linesOf(place.standing);
    place.line = lines ? (lines.get(place.key) ?? lines.add(place.key, new Chain(), quantum)) : this.#outOfTurn;
    place.inLine = place.line.push(place);
    if (place.standing === 'in-turn') this.cutoff!.count(place.waiter.queuedAt, 1);
    this.size++;
  }

  remove({ line, inLine, standing, key, waiter }: Place<W>): void {
    line.remove(inLine);
    if (line.size === 0) this.#linesOf(standing)?.delete(key);
    if (standing === 'in-turn') this.cutoff!.count(waiter.queuedAt, -1);
    this.size--;
  }

  /** It must not be empty. `staleBefore` is -Infinity once the strain is over, and all can be served. */
  choose(quantum: number, staleBefore: number): W {
    if (staleBefore === -Infinity && this.#outOfTurn.first) return this.#outOfTurn.first.item.waiter;
    const inTurn = Boolean(this.#inTurn?.size);
    const sharing = this.#precedence.minorGoes(inTurn || this.#outOfTurn.size > 0, Boolean(this.#sharing?.size));
    let waiter: W;
    if (sharing) waiter = nextIn(this.#sharing!, quantum, staleBefore);
    else waiter = inTurn ? nextIn(this.#inTurn!, quantum, -Infinity) : this.#nearestToTurn();
    this.#precedence.charge(sharing, chargeFor(waiter, quantum));
    return waiter;
  }

  #linesOf(standing: Standing): Lines<W> | undefined {
    if (standing === 'out-of-turn') return undefined;
    return standing === 'in-turn' ? (this.#inTurn ??= new RoundRobin()) : (this.#sharing ??= new RoundRobin());
  }

  /** Other replicas are the most likely to serve that caller too. */
  #nearestToTurn(): W {
    let link = this.#outOfTurn.last;
    let best = link!.item;
    for (let looked = 0; link && looked < SPARE_CHOICES; looked++, link = link.previous) {
      if (link.item.position <= best.position) best = link.item;
    }
    return best.waiter;
  }
}

/** A line whose oldest joined before `staleBefore` cannot all be served, so its newest goes first, while still useful. */
function nextIn<W extends Waiter>(lines: Lines<W>, quantum: number, staleBefore: number): W {
  const line = lines.next(quantum, ({ first }) => chargeFor(first!.item.waiter, quantum));
  const oldest = line.first!.item.waiter;
  lines.charge(chargeFor(oldest, quantum));
  return !oldest.patient && oldest.queuedAt < staleBefore ? line.last!.item.waiter : oldest;
}
