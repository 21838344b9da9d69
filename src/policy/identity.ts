import { parsePriority, PRIORITY_HEADER, type Priority } from '../base/priority.ts';
import { peerAddress } from '../base/peer.ts';
import type { RequestFacts } from '../base/request.ts';
import {
  addressKey,
  ipv4Bits,
  ipv4Range,
  MOST_PROXIES,
  parseAddress,
  UNIX_PEER,
  type Address,
  type Ipaddr,
} from './addresses.ts';
import { requestStartMs, SkewFilter, timeoutMs } from './deadlines.ts';
import type { Policy } from './policy.ts';
import { valueAt, type ValueSource } from './request-values.ts';
import { detach, hashText, headerText } from './text.ts';

/** One address on a request's way here. */
interface Hop {
  readonly key: string;
  readonly trusted: boolean;
  /** Made when first needed; only for trusted hops. */
  skew?: SkewFilter;
}

const MOST_HOPS_KEPT = 10_000;
const LONGEST_ADDRESS = 64;
const LONGEST_CALLER = 128;
const MAPPED = '::ffff:';
const UNKNOWN = 'unknown';

/** Who sent a request, and what its headers may claim. Nothing here throws, whatever the request holds. */
export class Identity {
  readonly #policy: Policy;
  readonly #ipaddr: () => Ipaddr;
  readonly #trustsAny: boolean;
  readonly #hops = new Map<string, Hop>();
  readonly #ipv4Ranges: readonly { first: number; last: number }[];
  #ipv6Ranges: [Address, number][] | undefined;

  constructor(policy: Policy, ipaddr: () => Ipaddr) {
    this.#policy = policy;
    this.#ipaddr = ipaddr;
    this.#trustsAny = policy.trustedProxies.length > 0;
    this.#ipv4Ranges = policy.trustedProxies.flatMap((range) => ipv4Range(range) ?? []);
  }

  /** The client's address in one spelling: the nearest hop that is not a trusted proxy. */
  address(request: RequestFacts): string {
    const { proxyHops = 0, clientAddress } = this.#policy;
    const peer = this.#peer(request);
    if (!peer.trusted && proxyHops === 0) return peer.key;
    const { headers } = request;
    const named = clientAddress && this.#client(headerText(headers[clientAddress.header]), 1);
    return named ?? this.#client(headerText(headers['x-forwarded-for']), proxyHops) ?? peer.key;
  }

  /** The policy's caller header or cookie, or else the address. It may be a secret, so never show or store it as it is. */
  caller(request: RequestFacts): string {
    return this.keyedBy(this.#policy.caller, request);
  }

  /** The key for a value of the request, or else the address. */
  keyedBy(source: ValueSource, request: RequestFacts): string {
    const value = valueAt(source, request);
    return value === undefined ? this.address(request) : keyOfValue(value);
  }

  /** Whether the peer is one of `trustedProxies`. With a count of hops, every peer is. */
  trusts(request: RequestFacts): boolean {
    return this.#policy.proxyHops !== undefined || (this.#trustsAny && this.#peer(request).trusted);
  }

  /** The class in a trusted peer's priority header. A header never makes work exempt: that counts as critical. */
  priority(request: RequestFacts): Priority | undefined {
    if (!this.#trustsAny) return undefined;
    const priority = parsePriority(request.headers[PRIORITY_HEADER]);
    if (priority === undefined || !this.trusts(request)) return undefined;
    return priority === 'exempt' ? 'critical' : priority;
  }

  /** The time left by a trusted peer's timeout headers, else Infinity. They are relative, so no clock is read. */
  budgetMs(request: RequestFacts): number {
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

  /** The client in a list of addresses: the one `hops` from the end or, with no count, the last that is not trusted. */
  #client(list: string | undefined, hops: number): string | undefined {
    if (list === undefined) return undefined;
    let hop: Hop | undefined;
    // From the right, since only the entries that trusted proxies appended can be believed.
    for (let end = list.length, count = 0; end > 0 && count < (hops || MOST_PROXIES); count++) {
      const comma = list.lastIndexOf(',', end - 1);
      const next = this.#hop(list.slice(comma + 1, end).trim());
      if (next === undefined) break;
      hop = next;
      end = comma;
      if (hops === 0 && !hop.trusted) break;
    }
    return hop && list.length > LONGEST_ADDRESS ? detach(hop.key) : hop?.key;
  }

  #peer(request: RequestFacts): Hop {
    const socket = request.socket as { remoteAddress?: string; destroyed?: boolean } | undefined;
    const address = socket && peerAddress(socket);
    if (address !== undefined) return this.#hop(address) ?? { key: UNKNOWN, trusted: false };
    // A TCP socket loses its address too, once it is closed, and must not gain trust by that.
    const trusted = socket?.destroyed === false && this.#policy.trustedProxies.includes(UNIX_PEER);
    return { key: UNKNOWN, trusted };
  }

  #hop(text: string): Hop | undefined {
    if (text.length > LONGEST_ADDRESS) return undefined;
    // IPv4 clients are the many, and are quicker to read than to remember.
    const dotted = text.startsWith(MAPPED) ? text.slice(MAPPED.length) : text;
    const bits = ipv4Bits(dotted);
    if (bits >= 0 && !this.#trustsIpv4(bits)) return { key: dotted, trusted: false };

    let hop = this.#hops.get(text);
    if (hop !== undefined) return hop;
    const kept = detach(text);
    hop = bits >= 0 ? { key: detach(dotted), trusted: true } : this.#readUnusual(kept);
    if (this.#hops.size >= MOST_HOPS_KEPT) this.#hops.clear();
    if (hop !== undefined) this.#hops.set(kept, hop);
    return hop;
  }

  #trustsIpv4(bits: number): boolean {
    for (const { first, last } of this.#ipv4Ranges) if (bits >= first && bits <= last) return true;
    return false;
  }

  #readUnusual(text: string): Hop | undefined {
    const library = this.#ipaddr();
    const address = parseAddress(text, library);
    if (address === undefined) return undefined;
    const key = addressKey(address);
    if (address.kind() === 'ipv4') return { key, trusted: this.#trustsIpv4(ipv4Bits(key)) };
    this.#ipv6Ranges ??= this.#policy.trustedProxies
      .filter((range) => range.includes(':'))
      .map((range) => library.parseCIDR(range));
    return { key, trusted: this.#ipv6Ranges.some((range) => address.match(range)) };
  }
}

/** A key of bounded length. No value can pose as an address. */
export function keyOfValue(value: string): string {
  if (value.length <= LONGEST_CALLER) return couldPoseAsAnother(value) ? `=${value}` : value;
  return ['#', hashText(value), hashText(value, value.length), value.slice(-32)].join(':');
}

/** Addresses begin with a digit or hold a colon. The marks =, # and @ begin other kinds of key. */
function couldPoseAsAnother(value: string): boolean {
  return value.charCodeAt(0) < 65 || value === UNKNOWN || value.includes(':');
}
