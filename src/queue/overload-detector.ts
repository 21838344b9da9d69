/** A burst has arrived whole by now. */
const BURST_MS = 100;
/** A backlog that takes less than this to serve is harmless. */
const HARMLESS_MS = 150;
/** Nothing is refused until a waiter has waited nearly as long as the least patient clients do. */
export const PATIENCE_MS = 750;
/** A queue that has made no new high for this long is level or draining, so all of it can be served. */
const LEVEL = { ms: 500, starts: 16 };
/** Short waits, and visitors who pause, empty the queue now and then. That ends no overload that refused work this lately. */
const GAP_MS = 1000;
const JUST_LOST_MS = 200;
const GROWTH_MEMORY = 128;

/**
 * Tells overload from a burst, for a queue that is not empty. A burst peaks at once and drains, and a
 * fixed number of clients keeps the queue level. Only overload keeps taking it to new highs.
 */
export class OverloadDetector {
  /** `straining` reorders the queue. `overloaded` also shortens the waits. */
  state: 'calm' | 'straining' | 'overloaded' = 'calm';
  overloadedAt = 0;
  /** Whatever joins before then is one burst. */
  burstUntil = 0;
  #since = 0;
  #joined = 0;
  #served = 0;
  #peak = 0;
  #peakAt = 0;
  #servedAt = 0;
  #lostAt = -Infinity;
  #gapMs = 0;
  /** Of the latest joins and starts, the share by which joins outnumber starts. */
  #growth = 0;

  /** Call when an empty queue is joined. Returns false if this is a gap in an overload, and no new backlog. */
  begin(now: number): boolean {
    if (this.state === 'overloaded' && now - this.#lostAt < Math.max(GAP_MS, 8 * this.#gapMs)) return false;
    this.#restart(now, 0);
    return true;
  }

  /** Call when the limit is known to be right. What queued behind a wrong one is no overload, if it is draining. */
  reconsider(now: number, size: number): void {
    if (this.#growth < 0) this.#restart(now, size);
  }

  leave(now: number, served: boolean): void {
    if (!served) this.#lostAt = now;
    else {
      this.#gapMs += (now - this.#servedAt - this.#gapMs) / Math.min(++this.#served, 128);
      this.#servedAt = now;
      this.#growth += (-1 - this.#growth) / GROWTH_MEMORY;
    }
    const level = now - this.#peakAt > Math.max(LEVEL.ms, LEVEL.starts * this.#gapMs);
    if (level && this.state === 'straining') this.state = 'calm';
  }

  /** The mean time between starts, of late. */
  intervalMs(now: number): number {
    return this.#served === 0 ? now - this.#since : this.#gapMs;
  }

  /** `oldestAt` is when the longest waiter joined. */
  join(now: number, oldestAt: number): void {
    // Those who gave up or timed out still count: they are demand that was not met.
    const unmet = ++this.#joined - this.#served;
    const ageMs = now - this.#since;
    this.#growth += (1 - this.#growth) / GROWTH_MEMORY;
    if (ageMs < BURST_MS || now < this.burstUntil) this.#peak = Math.max(this.#peak, unmet);
    const bound = this.state === 'calm' ? this.#peak * 1.05 + 2 : this.#peak;
    if (ageMs < HARMLESS_MS || unmet <= bound || this.state === 'overloaded') return;
    this.#peak = unmet;
    this.#peakAt = now;
    if (unmet < 8 || unmet * this.intervalMs(now) < HARMLESS_MS) return;
    // Slow handlers queue for long by chance alone, so the excess must be more than chance explains.
    const beyondChance = unmet >= Math.min(25, 3 * Math.sqrt(this.#joined));
    // Waiters with short deadlines leave before they grow old.
    const waitedMs = now - this.#lostAt < JUST_LOST_MS ? ageMs : now - oldestAt;
    this.state = waitedMs >= PATIENCE_MS && beyondChance ? 'overloaded' : 'straining';
    this.overloadedAt = now;
  }

  #restart(now: number, size: number): void {
    this.state = 'calm';
    this.#since = this.#servedAt = now;
    this.#joined = this.#peak = size;
    this.#served = this.#gapMs = 0;
  }
}
