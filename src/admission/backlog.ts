/** A burst has arrived whole by now. */
const BURST_MS = 100;
/** A backlog that takes less than this to serve is harmless. */
const HARMLESS_MS = 150;
/** A spike shorter than this is served whole. */
const SPIKE_MS = 400;

/**
 * Tells overload from a burst, for a queue that is not empty. A burst peaks at once and drains, and a
 * fixed number of clients keeps the queue level. Only overload keeps taking it to new highs.
 */
export class Backlog {
  /** `straining` reorders the queue. `overloaded` also shortens the waits. */
  state: 'calm' | 'straining' | 'overloaded' = 'calm';
  #since = 0;
  #joined = 0;
  #served = 0;
  #peak = 0;

  begin(now: number): void {
    this.#since = now;
    this.#joined = this.#served = this.#peak = 0;
  }

  end(): void {
    this.state = 'calm';
  }

  serve(): void {
    this.#served++;
  }

  /** The mean time between starts. */
  intervalMs(now: number): number {
    return (now - this.#since) / Math.max(1, this.#served);
  }

  join(now: number): void {
    // Those who gave up or timed out still count: they are demand that was not met.
    const unmet = ++this.#joined - this.#served;
    const ageMs = now - this.#since;
    if (ageMs < BURST_MS) this.#peak = Math.max(this.#peak, unmet);
    if (ageMs < HARMLESS_MS || unmet <= this.#peak * 1.05 + 2 || this.state === 'overloaded') return;
    this.#peak = unmet;
    if (unmet < 8 || unmet * this.intervalMs(now) < HARMLESS_MS) return;
    // Slow handlers queue for long by chance alone, so the excess must be more than chance explains.
    const beyondChance = unmet >= Math.min(25, 3 * Math.sqrt(this.#joined));
    this.state = ageMs >= SPIKE_MS && beyondChance ? 'overloaded' : 'straining';
  }
}
