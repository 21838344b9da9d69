/** A scale is good enough once its relative error is below this. */
const PRECISE = 0.08;

/**
 * The least concurrency that gets a resource's full throughput. Throughput here is successes weighed by their
 * usual latency, per millisecond: the concurrency that they would need if each took its usual time.
 */
export class Knee {
  /** The throughput to keep, as of the last experiment. */
  throughput = 0;
  /** Unloaded latency over usual latency. Only samples from below the knee set it, so it cannot creep. */
  scale = 1;
  /** The relative standard error of `scale`. Infinity for a guess. */
  error = Infinity;
  #keptSlack = 0;

  get precise(): boolean {
    return this.error < PRECISE;
  }

  /** The queue to keep at the resource: enough to cover chance gaps, and equal for replicas of equal share. */
  get slack(): number {
    const knee = this.throughput * this.scale;
    return Math.max(this.#keptSlack, 0.15 * knee + 0.6 * Math.sqrt(knee) + 0.5);
  }

  /** Replicas share a resource in proportion to their slack, so one that is losing its share must not give slack up too. */
  keepSlack(): void {
    this.#keptSlack = 0.95 * this.slack;
  }

  /** The concurrency that `throughput` needs, with slack. */
  limitFor(throughput: number): number {
    return throughput * this.scale + this.slack;
  }

  agreesWith(scale: number, error: number): boolean {
    return Math.abs(Math.log(scale / this.scale)) < 2 * Math.hypot(error, this.error) + 0.05;
  }

  set(scale: number, error: number): void {
    this.#keptSlack = 0;
    this.scale = scale;
    this.error = error;
  }

  /** Takes in one more measurement of the same thing, weighed by its precision. */
  refine(scale: number, error: number): void {
    if (this.error === Infinity) return this.set(scale, error);
    const [own, other] = [1 / (this.error ** 2 + 1e-4), 1 / (error ** 2 + 1e-4)];
    this.scale = (this.scale * own + scale * other) / (own + other);
    this.error = 1 / Math.sqrt(own + other);
  }
}
