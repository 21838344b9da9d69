/** A burst has arrived whole by now. */
const BURST_MS = 100;
/** A backlog that takes less than this to serve is harmless. */
const HARMLESS_MS = 150;
/** A spike shorter than this is served whole. */
const SPIKE_MS = 400;
/** Unless it has left this many waiting in half that time. Each holds a connection, and those cost the loop too. */
const SURGE_WAITERS = 160;
/** Short waits empty the queue now and then. That ends no overload that has refused work this recently. */
const GAP_MS = 200;
const GROWTH_MEMORY = 128;

/**
 * Tells overload from a burst, for a queue that is not empty. A burst peaks at once and drains, and a
 * fixed number of clients keeps the queue level. Only overload keeps taking it to new highs.
 */
export class OverloadDetector {
  /** `straining` reorders the queue. `overloaded` also shortens the waits. */
  state: 'calm' | 'straining' | 'overloaded' = 'calm';
  /** Whatever joins before then is one burst. */
  burstUntil = 0;
  #since = 0;
  #joined = 0;
  #served = 0;
  #peak = 0;
  #servedAt = 0;
  #lostAt = 0;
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
  }

  /** The mean time between starts, of late. */
  intervalMs(now: number): number {
    return this.#served === 0 ? now - this.#since : this.#gapMs;
  }

  join(now: number): void {
    // Those who gave up or timed out still count: they are demand that was not met.
    const unmet = ++this.#joined - this.#served;
    const ageMs = now - this.#since;
    this.#growth += (1 - this.#growth) / GROWTH_MEMORY;
    if (ageMs < BURST_MS || now < this.burstUntil) this.#peak = Math.max(this.#peak, unmet);
    if (ageMs < HARMLESS_MS || unmet <= this.#peak * 1.05 + 2 || this.state === 'overloaded') return;
    this.#peak = unmet;
    if (unmet < 8 || unmet * this.intervalMs(now) < HARMLESS_MS) return;
    // Slow handlers queue for long by chance alone, so the excess must be more than chance explains.
    const beyondChance = unmet >= Math.min(25, 3 * Math.sqrt(this.#joined));
    this.state =
      ageMs >= (unmet >= SURGE_WAITERS ? SPIKE_MS / 2 : SPIKE_MS) && beyondChance ? 'overloaded' : 'straining';
  }

  #restart(now: number, size: number): void {
    this.state = 'calm';
    this.#since = this.#servedAt = now;
    this.#joined = this.#peak = size;
    this.#served = this.#gapMs = 0;
  }
}
