import { Chain, type Link } from '../base/chain.ts';
import type { Waiter } from './waiter.ts';

/** Callers with a backlog get at least one part in this many, however many newcomers there are. */
const BACKLOG_TURN = 16;
const MOST_SPARED = 32;
const HANDFUL = 4;

/** One caller's work on one route, oldest first. */
interface Line<W> {
  readonly route: object;
  readonly waiters: Chain<W>;
  credit: number;
}

interface Flow<W> {
  readonly caller: string;
  /** Few, so an array beats a map. The first has the turn. */
  readonly lines: Line<W>[];
  credit: number;
  list: Chain<Flow<W>>;
  link: Link<Flow<W>> | undefined;
}

/** Where a waiter stands, so that it can leave in constant time. */
export interface Place<W> {
  readonly flow: Flow<W>;
  readonly line: Line<W>;
  readonly inLine: Link<W>;
  readonly byAge: Link<W>;
}

/**
 * The waiters of one priority. Deficit round robin over callers, then over each caller's routes, gives
 * max-min shares of cost. A caller with one cheap request goes ahead of those with a backlog.
 * It keeps nothing for a caller that has nothing waiting.
 */
export class FairQueue<W extends Waiter> {
  /** Oldest first. */
  readonly impatient = new Chain<W>();
  readonly patient = new Chain<W>();
  readonly #flows = new Map<string, Flow<W>>();
  readonly #newcomers = new Chain<Flow<W>>();
  readonly #backlogged = new Chain<Flow<W>>();
  #lines = 0;
  #totalCost = 0;
  #meanCost = 0;
  /** What newcomers have been served since a backlog last was. */
  #newcomersCost = 0;

  get size(): number {
    return this.impatient.size + this.patient.size;
  }

  get meanCostMs(): number {
    return this.#meanCost;
  }

  add(waiter: W): Place<W> {
    this.#meanCost += (waiter.costMs - this.#meanCost) * (this.size === 0 ? 1 : 1 / 16);
    let flow = this.#flows.get(waiter.caller);
    if (!flow) {
      flow = { caller: waiter.caller, lines: [], credit: this.#quantum, list: this.#newcomers, link: undefined };
      flow.link = this.#newcomers.push(flow);
      this.#flows.set(flow.caller, flow);
    } else if (flow.list === this.#newcomers) this.#sendToBack(flow);

    let line = flow.lines.find((candidate) => candidate.route === waiter.route);
    if (!line) {
      flow.lines.push((line = { route: waiter.route, waiters: new Chain<W>(), credit: this.#quantum }));
      this.#lines++;
    }
    this.#totalCost = (this.size === 0 ? 0 : this.#totalCost) + waiter.costMs;
    const byAge = (waiter.patient ? this.patient : this.impatient).push(waiter);
    return { flow, line, inLine: line.waiters.push(waiter), byAge };
  }

  remove({ flow, line, inLine, byAge }: Place<W>): void {
    (byAge.item.patient ? this.patient : this.impatient).remove(byAge);
    line.waiters.remove(inLine);
    this.#totalCost -= byAge.item.costMs;
    if (line.waiters.size > 0) return;
    this.#lines--;
    flow.lines.splice(flow.lines.indexOf(line), 1);
    if (flow.lines.length > 0) return;
    flow.list.remove(flow.link!);
    this.#flows.delete(flow.caller);
  }

  /** The oldest impatient waiter that joined before `time` and whose line holds at least its share of the queue. */
  excessBefore(time: number): W | undefined {
    let link = this.impatient.first;
    for (let looked = 0; link && link.item.queuedAt < time && looked < MOST_SPARED; looked++, link = link.next) {
      const { caller, route, costMs } = link.item;
      const line = this.#flows.get(caller)!.lines.find((candidate) => candidate.route === route)!;
      // Among a few lines, a handful of waiters is chance and not greed.
      if (line.waiters.size <= HANDFUL && this.#lines <= 2 * HANDFUL) continue;
      if (line.waiters.size * costMs >= (0.75 * this.#totalCost) / this.#lines) return link.item;
    }
    return undefined;
  }

  /**
   * Picks the next waiter and charges its caller; the queue must not be empty. A line whose oldest
   * joined before `staleBefore` cannot all be served, so its newest goes first, while it is still useful.
   */
  choose(staleBefore: number): W {
    const waiting = this.#backlogged.first?.item.lines[0]!.waiters.first!.item;
    const backlogTurn = waiting && this.#newcomersCost > BACKLOG_TURN * waiting.costMs;
    for (;;) {
      const flow = (backlogTurn ? undefined : this.#nextNewcomer(staleBefore)) ?? this.#backlogged.first!.item;
      const line = this.#nextLine(flow);
      const oldest = line.waiters.first!.item;
      const waiter = !oldest.patient && oldest.queuedAt < staleBefore ? line.waiters.last!.item : oldest;
      const cost = this.#charge(oldest);
      if (flow.credit >= cost) {
        flow.credit -= cost;
        line.credit -= cost;
        this.#newcomersCost = waiting && flow.list === this.#newcomers ? this.#newcomersCost + cost : 0;
        return waiter;
      }
      flow.credit += this.#quantum;
      this.#sendToBack(flow);
    }
  }

  get #quantum(): number {
    return 1.5 * this.#meanCost;
  }

  /** Capped, which bounds the rounds that one choice can take. */
  #charge(waiter: W): number {
    return Math.min(waiter.costMs, 32 * this.#quantum);
  }

  #nextNewcomer(staleBefore: number): Flow<W> | undefined {
    const oldest = this.#newcomers.first?.item;
    const waiter = oldest?.lines[0]!.waiters.first!.item;
    return waiter && !waiter.patient && waiter.queuedAt < staleBefore ? this.#newcomers.last!.item : oldest;
  }

  #nextLine({ lines }: Flow<W>): Line<W> {
    for (;;) {
      const line = lines[0]!;
      if (line.credit >= this.#charge(line.waiters.first!.item)) return line;
      line.credit += this.#quantum;
      if (lines.length > 1) lines.push(lines.shift()!);
    }
  }

  #sendToBack(flow: Flow<W>): void {
    flow.list.remove(flow.link!);
    flow.list = this.#backlogged;
    flow.link = this.#backlogged.push(flow);
  }
}
