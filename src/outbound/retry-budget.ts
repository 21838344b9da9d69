/** The most retries that can be saved up. */
const CAPACITY = 100;
/** Time alone earns one retry a second, up to this many, so that a quiet caller can retry too. */
const RESERVE = 10;

/** Successes earn retries. So retries vanish when little succeeds, which is when they do the most harm. */
export class RetryBudget {
  /** Retries earned by each success. */
  share: number;
  granted = 0;
  denied = 0;
  #balance = RESERVE;
  #askedAt = -Infinity;

  constructor(share: number) {
    this.share = share;
  }

  earn(): void {
    if (this.#balance < CAPACITY) this.#balance += this.share;
  }

  spend(now: number): boolean {
    if (this.#balance < RESERVE) this.#balance = Math.min(RESERVE, this.#balance + (now - this.#askedAt) / 1000);
    this.#askedAt = now;
    if (this.#balance < 1) return this.deny();
    this.#balance--;
    this.granted++;
    return true;
  }

  deny(): false {
    this.denied++;
    return false;
  }
}
