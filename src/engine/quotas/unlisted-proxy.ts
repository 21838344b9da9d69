import type { Reporter } from '../../base/reporter.ts';
import type { RequestFacts } from '../../base/request.ts';
import type { Identity } from '../../policy/identity.ts';
import type { Charge } from './limit.ts';

/** Peers that cannot be clients on the internet, and what `trustedProxies` would call them. */
const INSIDE: readonly (readonly [RegExp, string])[] = [
  [/^127\.|^::1$/, 'loopback'],
  [/^(10|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^f[cd]\w\w:/, 'private'],
  [/^100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7])\./, '100.64.0.0/10'],
  [/^169\.254\./, '169.254.0.0/16'],
  [/^unknown$/, 'unix'],
];

/** Notices a proxy that the policy does not list, whose clients then all share its address's quota. */
export class UnlistedProxy {
  /** For the operator. It stays until the policy changes. */
  notice: string | undefined;
  readonly #identity: Identity;
  readonly #reporter: Reporter;

  constructor(identity: Identity, reporter: Reporter) {
    this.#identity = identity;
    this.#reporter = reporter;
  }

  check(request: RequestFacts, { key, limit }: Charge): void {
    if (this.notice !== undefined || request.headers['x-forwarded-for'] === undefined) return;
    if (this.#identity.trusts(request)) return;
    const peer = this.#identity.address(request);
    const range = key.includes(peer) ? INSIDE.find(([pattern]) => pattern.test(peer))?.[1] : undefined;
    // A connection that has closed has no address either.
    if (range === undefined || (request.socket as { destroyed?: boolean }).destroyed) return;
    this.notice =
      `The limit "${limit.rule.name}" counts all clients of ${range === 'unix' ? 'a Unix socket' : peer} as one: ` +
      `that peer sends X-Forwarded-For, but is not trusted. If it is your proxy, add "trustedProxies: [${range}]" to the policy.`;
    this.#reporter.log('warn', 'proxy-unlisted', this.notice);
  }
}
