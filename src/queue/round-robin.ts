import { Chain, type Link } from '../base/chain.ts';

/** Where both have work, the minor of two parties gets one part in this many. */
const MINOR_SHARE = 16;

interface Seat<Member> {
  readonly member: Member;
  credit: number;
  link: Link<Seat<Member>> | undefined;
}

/** Deficit round robin: members get equal shares of cost. */
export class RoundRobin<Key, Member> {
  readonly #seats = new Map<Key, Seat<Member>>();
  readonly #round = new Chain<Seat<Member>>();

  get size(): number {
    return this.#round.size;
  }

  get(key: Key): Member | undefined {
    return this.#seats.get(key)?.member;
  }

  add(key: Key, member: Member, quantum: number): Member {
    const seat: Seat<Member> = { member, credit: quantum, link: undefined };
    seat.link = this.#round.push(seat);
    this.#seats.set(key, seat);
    return member;
  }

  delete(key: Key): void {
    this.#round.remove(this.#seats.get(key)!.link!);
    this.#seats.delete(key);
  }

  /** The next member whose credit covers its price. There must be a member. */
  next(quantum: number, priceOf: (member: Member) => number): Member {
    for (;;) {
      const seat = this.#round.first!.item;
      if (seat.credit >= priceOf(seat.member)) return seat.member;
      seat.credit += quantum;
      if (this.#round.size === 1) continue;
      this.#round.remove(seat.link!);
      seat.link = this.#round.push(seat);
    }
  }

  /** Charges the member that `next` last gave. */
  charge(cost: number): void {
    this.#round.first!.item.credit -= cost;
  }
}

/** Puts a major party before a minor one, but never starves the minor. */
export class Precedence {
  #owed = 0;

  minorGoes(majorWaits: boolean, minorWaits: boolean): boolean {
    if (majorWaits && minorWaits) return this.#owed > 0;
    this.#owed = 0;
    return minorWaits;
  }

  charge(minor: boolean, cost: number): void {
    this.#owed += minor ? (1 - MINOR_SHARE) * cost : cost;
  }
}
