import { clamp } from '../base/clamp.ts';
import { LaterCost } from './later-cost.ts';

/** Below this cost, refusing a request saves too little to be worth queueing it. */
export const TRIVIAL_MS = 0.08;
/** Work outside the handlers' first steps that takes this long in one go delays everything behind it. */
export const LUMP_MS = 8;
/** Spacing drains turns to this length. Critical work waits for a turn at each of its awaits. */
const HARMLESS_TURN_MS = 4;
const LUMP_IN_FLIGHT = 4;
/** Below 1, so that spacing holds throughput under what the loop can do only to drain a lump. */
const SHARE_OF_COST = 0.94;
/** A start shows its cost one latency later, so draining faster than this many latencies would overshoot. */
const DRAIN_LATENCIES = 1.4;
const GAIN_HALF_LIFE_MS = { busy: 8000, idle: 400 };
const LEAST_GAIN = 0.02;
const TURN_HALF_LIFE_MS = 10;
const LONGEST_TURN_HALF_LIFE_MS = 200;
const SPARE_IDLE_SHARE = 0.25;
/**
 * With no agent, a turn runs every request that came during its background work. So requests get this many times that
 * work's mean time in a turn, which is all but a ninth of the loop.
 */
const BACKGROUND = { multiple: 8, turns: 16, mostOwedMs: 750 };
/**
 * Costs vary, so a pace that suits their mean leaves the loop idle at times, and a start is then brought forward. The
 * loop also idles while work is on its way, so this is bounded: by a share of the time, and in what may be saved up.
 */
const ADVANCE = { perIdleMs: 5, share: 0.35, mostMs: 30 };

/**
 * The time to leave between starts when handlers do their work after an await. Starting one is cheap, so a
 * backlog would all start at once, and its cost would come due in one lump that no priority can overtake.
 * Lumps turn spacing on. Starts then keep the pace at which the loop can finish them, less what drains the lump.
 */
export class Spacing {
  /** The longest turn of late, which is what the loop may have added to a latency. */
  longestTurnMs = 0;
  /** The time that background work has earned requests, in which they run as they arrive, as they would with no agent. */
  owedMs = 0;
  readonly cost = new LaterCost();
  #ms = 0;
  #nextStartAt = 0;
  /** The unused time that starts may make up for. Losing what a long turn took would leave the loop idle later. */
  #savedMs = 0;
  #advanceMs = 0;
  #gain = 0;
  #turnMs = 0;
  #spare = true;
  /** What a turn takes whatever is admitted, and the mean part of a turn that is known to be no request's. */
  #leastTurnMs = 0;
  #backgroundMs = 0;
  #lastBackgroundMs = 0;

  /** The time in each turn that may go to starting requests. */
  get turnShareMs(): number {
    return this.#leastTurnMs / 2 + BACKGROUND.multiple * Math.max(this.#backgroundMs, this.#lastBackgroundMs);
  }

  /** Whether background work makes the turns long. */
  get crowded(): boolean {
    return BACKGROUND.multiple * this.#backgroundMs > LUMP_MS;
  }

  get active(): boolean {
    return this.#ms > 0;
  }

  /** How long the next start must wait. */
  waitMs(now: number): number {
    return this.#ms > 0 ? this.#nextStartAt - now : 0;
  }

  /** A handler took `handlerMs` to return. Its route's requests cost `laterMs` after that, unless they will ask again. */
  noteStarted(startedAt: number, handlerMs: number, laterMs: number | undefined): void {
    this.cost.interrupt();
    if (this.#ms === 0 || laterMs === undefined) return;
    // While the loop has time to spare, the mean may be another route's.
    const afterMs = this.#spare ? SHARE_OF_COST * laterMs : this.#ms;
    this.#nextStartAt = Math.max(this.#nextStartAt, startedAt - this.#savedMs) + handlerMs + afterMs;
  }

  /** `busyMs` is the time since the last call that was not idle, background work, or starting `started` requests. */
  observe(busyMs: number, idleMs: number, backgroundMs: number, started: number, inFlight: number): void {
    const turnMs = busyMs > idleMs ? busyMs : 0;
    const elapsedMs = busyMs + idleMs + backgroundMs;
    this.cost.observe(busyMs, idleMs, turnMs, elapsedMs);
    this.#turnMs = turnMs + (this.#turnMs - turnMs) * 0.5 ** (elapsedMs / TURN_HALF_LIFE_MS);
    this.longestTurnMs = Math.max(
      turnMs + backgroundMs,
      this.longestTurnMs * 0.5 ** (elapsedMs / LONGEST_TURN_HALF_LIFE_MS),
    );
    if (busyMs < this.#leastTurnMs || (started <= 2 && idleMs === 0)) this.#leastTurnMs = busyMs;
    this.#backgroundMs += (backgroundMs - this.#backgroundMs) / BACKGROUND.turns;
    this.#lastBackgroundMs = backgroundMs;

    const halfLife = GAIN_HALF_LIFE_MS;
    this.#gain *= 0.5 ** (busyMs / halfLife.busy + idleMs / halfLife.idle);
    // Work that has just started may have fallen due in this same turn.
    if (inFlight + started >= LUMP_IN_FLIGHT && turnMs > LUMP_MS) {
      this.#gain += (1 - this.#gain) * Math.min(1, turnMs / (4 * LUMP_MS));
    }

    const costMs = this.cost.ms;
    const harmlessMs = Math.max(HARMLESS_TURN_MS, 2 * costMs, BACKGROUND.multiple * this.#backgroundMs);
    const latencyMs = Math.max(inFlight * costMs, this.#turnMs, 1);
    const drain = Math.max(0, this.#turnMs - harmlessMs) / (DRAIN_LATENCIES * latencyMs);
    this.#ms = this.#gain < LEAST_GAIN || costMs < TRIVIAL_MS ? 0 : this.#gain * costMs * (SHARE_OF_COST + drain);
    this.#spare = drain === 0 && this.cost.idleShare > SPARE_IDLE_SHARE;
    this.#savedMs = Math.max(harmlessMs, turnMs + backgroundMs);
    this.#advanceMs = Math.min(ADVANCE.mostMs, this.#advanceMs + ADVANCE.share * elapsedMs);
  }

  settleOwed(backgroundMs: number, requestsMs: number, idleMs: number): void {
    const earnedMs = backgroundMs > LUMP_MS ? BACKGROUND.multiple * backgroundMs : 0;
    this.owedMs = clamp(this.owedMs + earnedMs - requestsMs - idleMs, 0, BACKGROUND.mostOwedMs);
  }

  /** Refusals come in rushes, which a mean cost would follow too slowly. */
  noteRefusing(ms: number): void {
    if (this.#ms > 0) this.#nextStartAt += ms;
  }

  /** The loop has idled while requests are being refused. */
  advance(now: number, idleMs: number): void {
    const byMs = clamp(this.#nextStartAt - now, 0, Math.min(ADVANCE.perIdleMs * idleMs, this.#advanceMs));
    this.#nextStartAt -= byMs;
    this.#advanceMs -= byMs;
  }
}
