import type { Reporter } from '../base/reporter.ts';
import { Courier } from '../platform/courier.ts';
import { digest } from '../platform/digest.ts';
import type { Claim, Ledger, LedgerLimit } from '../rate/ledger.ts';
import { CLAIMS, type ClaimsQuestion, type ClaimsReply, RESET } from './primary-books.ts';
import type { PrimaryLink } from './worker.ts';

const DEADLINE_MS = 1000;

/** Orders a worker's claims in its primary. */
export class ClusterLedger implements Ledger {
  fallbacks = 0;
  readonly digest = digest;
  readonly #link: PrimaryLink;
  readonly #courier: Courier;

  constructor(link: PrimaryLink, reporter: Reporter) {
    this.#link = link;
    this.#courier = new Courier(
      {
        batchSize: 256,
        deadlineMs: () => DEADLINE_MS,
        send: (claims) => this.#send(claims),
        failed({ message }) {
          if (!link.hasAgent) return;
          reporter.log(
            'warn',
            'cluster-slow',
            `The cluster's primary gave ${message}. Each worker enforces its share meanwhile.`,
          );
        },
      },
      reporter,
    );
    void link.greeted.then((hasAgent) => {
      if (hasAgent) return;
      const message =
        "The cluster's primary, or the thread that started this one, has not answered. " +
        'Until it does, each worker enforces every rate limit by itself.';
      reporter.log('warn', 'cluster-unshared', message);
    });
  }

  get reachable(): boolean {
    return !this.#courier.stalled && this.#link.hasAgent !== false && this.#link.connected;
  }

  claim(claim: Claim): void {
    this.#courier.add(claim);
  }

  async reset({ name }: LedgerLimit, key: string): Promise<void> {
    if (this.reachable) await this.#courier.bounded(this.#link.ask(RESET, { name, key }));
  }

  instances(): number {
    return this.#link.workers;
  }

  async #send(claims: readonly Claim[]): Promise<ClaimsReply> {
    const limits = [...new Set(claims.map((claim) => claim.limit))];
    const question: ClaimsQuestion = {
      limits: limits.map(({ name, quota, signature, maxMemoryBytes }) => ({ name, quota, signature, maxMemoryBytes })),
      claims: claims.map((claim) => [limits.indexOf(claim.limit), claim.key, claim.seal()]),
    };
    return this.#link.ask<ClaimsReply>(CLAIMS, question);
  }
}
