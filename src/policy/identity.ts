import { parsePriority, PRIORITY_HEADER, type Priority } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { addressKey, parseAddress, UNIX_PEER, type Address, type Ipaddr } from './addresses.ts';
import { requestStartMs, SkewFilter, timeoutMs } from './deadlines.ts';
import type { Policy } from './policy.ts';
import { detach, hashText, headerText } from './text.ts';

/** One address on a request's way here. */
interface Hop {
  readonly key: string;
  readonly trusted: boolean;
  /** Made when first needed; only for trusted hops. */
  skew?: SkewFilter;
}

const MOST_HOPS_KEPT = 10_000;
const MOST_PROXIES = 32;
const LONGEST_ADDRESS = 64;
const LONGEST_CALLER = 128;
const PLAIN_IPV4 = /^(?:::ffff:)?((?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4})$/;

/** Who sent a request, and what its headers may claim. Nothing here throws, whatever the request holds. */
export class Identity {
  readonly #policy: Policy;
  readonly #ipaddr: () => Ipaddr;
  readonly #trustsAny: boolean;
  readonly #hops = new Map<string, Hop>();
  #ranges: [Address, number][] | undefined;

  constructor(policy: Policy, ipaddr: () => Ipaddr) {
    this.#policy = policy;
    this.#ipaddr = ipaddr;
    this.#trustsAny = policy.trustedProxies.length > 0;
  }

  /** The client's address in one spelling: the nearest hop that is not a trusted proxy. */
  address(request: RequestFacts): string {
    let hop = this.#peer(request);
    const forwarded = hop.trusted ? headerText(request.headers['x-forwarded-for']) : undefined;
    if (forwarded === undefined) return hop.key;
    // From the right, since only the entries that trusted proxies appended can be believed.
    for (let end = forwarded.length, count = 0; hop.trusted && end > 0 && count < MOST_PROXIES; count++) {
      const comma = forwarded.lastIndexOf(',', end - 1);
      const next = this.#hop(forwarded.slice(comma + 1, end).trim());
      if (next === undefined) break;
      hop = next;
      end = comma;
    }
    return hop.key;
  }

  /** The policy's caller header, or else the address. It may be an API key, so never show or store it as it is. */
  caller(request: RequestFacts): string {
    const { header } = this.#policy.caller;
    return header === undefined ? this.address(request) : this.keyedBy(header, request);
  }

  /** A key of bounded length for a header's value, or else the address. No value can pose as an address. */
  keyedBy(header: string, request: RequestFacts): string {
    const value = headerText(request.headers[header]);
    if (value === undefined || value === '') return this.address(request);
    if (value.length <= LONGEST_CALLER) return `=${value}`;
    return ['#', hashText(value), hashText(value, value.length), value.slice(-32)].join(':');
  }

  /** Whether the peer is one of `trustedProxies`. */
  trusts(request: RequestFacts): boolean {
    return this.#trustsAny && this.#peer(request).trusted;
  }

  /** The class in a trusted peer's priority header. A header never makes work exempt: that counts as critical. */
  priority(request: RequestFacts): Priority | undefined {
    if (!this.#trustsAny) return undefined;
    const priority = parsePriority(request.headers[PRIORITY_HEADER]);
    if (priority === undefined || !this.trusts(request)) return undefined;
    return priority === 'exempt' ? 'critical' : priority;
  }

  /** The time left by a trusted peer's timeout headers, else Infinity. They are relative, so no clock is read. */
  budgetMs(request: RequestFacts, _wallNow?: () => number): number {
    if (!this.#trustsAny) return Infinity;
    const leftMs = timeoutMs(request.headers);
    return leftMs === Infinity || this.trusts(request) ? leftMs : Infinity;
  }

  /**
   * How long the request queued before it got here, by a trusted X-Request-Start, else 0.
   * It is at most half of `queue.maxWait`, so that a clock that steps can shorten a wait but never forbid one.
   */
  queuedUpstreamMs(request: RequestFacts, wallNow: () => number): number {
    if (!this.#trustsAny || request.headers['x-request-start'] === undefined) return 0;
    const peer = this.#peer(request);
    const startMs = requestStartMs(request.headers);
    if (!peer.trusted || Number.isNaN(startMs)) return 0;
    peer.skew ??= new SkewFilter();
    return Math.min(peer.skew.queuedMs(startMs, wallNow()), this.#policy.queue.maxWaitMs / 2);
  }

  #peer(request: RequestFacts): Hop {
    const socket = request.socket as { remoteAddress?: string; destroyed?: boolean } | undefined;
    const address = socket?.remoteAddress;
    if (address !== undefined) return this.#hop(address) ?? { key: 'unknown', trusted: false };
    // A TCP socket loses its address too, once it is closed, and must not gain trust by that.
    const trusted = socket?.destroyed === false && this.#policy.trustedProxies.includes(UNIX_PEER);
    return { key: 'unknown', trusted };
  }

  #hop(text: string): Hop | undefined {
    const known = this.#hops.get(text);
    if (known !== undefined || text.length > LONGEST_ADDRESS) return known;
    const hop = this.#readHop(text);
    if (hop === undefined) return undefined;
    if (this.#hops.size >= MOST_HOPS_KEPT) this.#hops.clear();
    this.#hops.set(detach(text), hop);
    return hop;
  }

  #readHop(text: string): Hop | undefined {
    // The commonest case needs no library.
    const plain = this.#trustsAny ? undefined : PLAIN_IPV4.exec(text)?.[1];
    if (plain !== undefined) return { key: detach(plain), trusted: false };
    const library = this.#ipaddr();
    const address = parseAddress(text, library);
    if (address === undefined) return undefined;
    this.#ranges ??= this.#policy.trustedProxies
      .filter((range) => range !== UNIX_PEER)
      .map((range) => library.parseCIDR(range));
    const trusted = this.#ranges.some((range) => range[0].kind() === address.kind() && address.match(range));
    return { key: addressKey(address), trusted };
  }
}
