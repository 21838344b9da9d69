import { detach } from '../base/detach.ts';
import { parsePriority, PRIORITY_HEADER, type Priority } from '../base/priority.ts';
import { peerAddress } from '../base/peer.ts';
import type { RequestFacts } from '../base/request.ts';
import { addressKey, ipv4Bits, MOST_PROXIES, parseAddress, type Ipaddr } from './addresses.ts';
import { requestStartMs, SkewFilter, timeoutMs } from './deadlines.ts';
import type { Policy } from './policy.ts';
import { Ranges } from './ranges.ts';
import { valueAt, type ValueSource } from './request-values.ts';
import { hashText, headerText } from './text.ts';

/** One address on a request's way here. */
interface Hop {
  readonly key: string;
  /** It is one of `trustedProxies`. */
  readonly trusted: boolean;
  /** It is one of `trustedCallers`. */
  readonly trustedCaller: boolean;
  /** Made when first needed; only for trusted hops. */
  skew?: SkewFilter;
}

const MOST_HOPS_KEPT = 10_000;
const LONGEST_ADDRESS = 64;
const LONGEST_CALLER = 128;
const MAPPED = '::ffff:';
const UNKNOWN = 'unknown';
const UNKNOWN_HOP: Hop = { key: UNKNOWN, trusted: false, trustedCaller: false };
/** Any of these shows that a request was made by someone other than the peer. */
const FORWARDING_HEADERS = ['x-forwarded-for', 'forwarded', 'x-real-ip', 'via'];

/** Who sent a request, and what its headers may claim. Nothing here throws, whatever the request holds. */
export class Identity {
  /** Whether any request's priority or deadline headers can count. */
  readonly trustsAny: boolean;
  readonly #policy: Policy;
  readonly #ipaddr: () => Ipaddr;
  readonly #hops = new Map<string, Hop>();
  readonly #peers = new WeakMap<object, Hop>();
  readonly #proxies: Ranges;
  readonly #callers: Ranges;

  constructor(policy: Policy, ipaddr: () => Ipaddr) {
    this.#policy = policy;
    this.#ipaddr = ipaddr;
    const { trustedProxies, trustedCallers = [] } = policy;
    this.trustsAny = trustedProxies.length + trustedCallers.length > 0;
    this.#proxies = new Ranges(trustedProxies);
    this.#callers = new Ranges(trustedCallers);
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
    return this.#policy.proxyHops !== undefined || (this.trustsAny && this.#peer(request).trusted);
  }

  /**
   * Whether the request's priority and deadline headers count: it came from or through one of `trustedCallers`.
   * With no such list, a trusted proxy is believed in what it asks for itself, and not in what it passes on.
   */
  trustsCaller(request: RequestFacts): boolean {
    const peer = this.#peer(request);
    const { headers } = request;
    const { trustedCallers, clientAddress, proxyHops = 0 } = this.#policy;
    if (trustedCallers === undefined) {
      if (!peer.trusted || (clientAddress && headers[clientAddress.header] !== undefined)) return false;
      return FORWARDING_HEADERS.every((name) => headers[name] === undefined);
    }
    if (peer.trustedCaller || (!peer.trusted && proxyHops === 0)) return peer.trustedCaller;
    const forwarded = headerText(headers['x-forwarded-for']) ?? '';
    return this.#walkBack(forwarded, proxyHops, 'trusted caller')?.trustedCaller ?? false;
  }

  /** The class in a trusted caller's priority header. A header never makes work exempt: that counts as critical. */
  priority(request: RequestFacts): Priority | undefined {
    if (!this.trustsAny) return undefined;
    const priority = parsePriority(request.headers[PRIORITY_HEADER]);
    if (priority === undefined || !this.trustsCaller(request)) return undefined;
    return priority === 'exempt' ? 'critical' : priority;
  }

  /** The time left by a trusted caller's timeout headers, else Infinity. They are relative, so no clock is read. */
  budgetMs(request: RequestFacts): number {
    if (!this.trustsAny) return Infinity;
    const leftMs = timeoutMs(request.headers);
    return leftMs === Infinity || this.trustsCaller(request) ? leftMs : Infinity;
  }

  /**
   * How long the request queued before it got here, by a trusted X-Request-Start, else 0.
   * It is at most half of `queue.maxWait`, so that a clock that steps can shorten a wait but never forbid one.
   */
  queuedUpstreamMs(request: RequestFacts, wallNow: () => number): number {
    if (!this.trustsAny || request.headers['x-request-start'] === undefined) return 0;
    const peer = this.#peer(request);
    const startMs = requestStartMs(request.headers);
    if (!peer.trusted || Number.isNaN(startMs)) return 0;
    peer.skew ??= new SkewFilter();
    return Math.min(peer.skew.queuedMs(startMs, wallNow()), this.#policy.queue.maxWaitMs / 2);
  }

  /** The client in a list of addresses: the one `hops` from the end or, with no count, the last that is not trusted. */
  #client(list: string | undefined, hops: number): string | undefined {
    if (list === undefined) return undefined;
    const hop = this.#walkBack(list, hops, 'client');
    return hop && list.length > LONGEST_ADDRESS ? detach(hop.key) : hop?.key;
  }

  /** From the right, since only the entries that trusted proxies appended can be believed. */
  #walkBack(list: string, hops: number, until: 'client' | 'trusted caller'): Hop | undefined {
    let hop: Hop | undefined;
    for (let end = list.length, count = 0; end > 0 && count < (hops || MOST_PROXIES); count++) {
      const comma = list.lastIndexOf(',', end - 1);
      const next = this.#hop(list.slice(comma + 1, end).trim());
      if (next === undefined) break;
      hop = next;
      end = comma;
      if ((hops === 0 && !hop.trusted) || (until === 'trusted caller' && hop.trustedCaller)) break;
    }
    return hop;
  }

  #peer({ socket }: RequestFacts): Hop {
    return this.#peers.get(socket) ?? this.#readPeer(socket);
  }

  #readPeer(socket: { remoteAddress?: string | undefined; destroyed?: boolean } | undefined): Hop {
    const address = socket && peerAddress(socket);
    if (address !== undefined) {
      const hop = this.#hop(address) ?? UNKNOWN_HOP;
      this.#peers.set(socket!, hop);
      return hop;
    }
    // A TCP socket loses its address too, once it is closed, and must not gain trust by that.
    if (socket?.destroyed !== false) return UNKNOWN_HOP;
    return { key: UNKNOWN, trusted: this.#proxies.hasUnix, trustedCaller: this.#callers.hasUnix };
  }

  #hop(text: string): Hop | undefined {
    if (text.length > LONGEST_ADDRESS) return undefined;
    // IPv4 clients are the many, and are quicker to read than to remember.
    const dotted = text.startsWith(MAPPED) ? text.slice(MAPPED.length) : text;
    const bits = ipv4Bits(dotted);
    if (bits >= 0 && !this.#proxies.hasIpv4(bits)) return this.#ipv4Hop(dotted, bits);

    let hop = this.#hops.get(text);
    if (hop !== undefined) return hop;
    const kept = detach(text);
    hop = bits >= 0 ? this.#ipv4Hop(detach(dotted), bits) : this.#readUnusual(kept);
    if (this.#hops.size >= MOST_HOPS_KEPT) this.#hops.clear();
    if (hop !== undefined) this.#hops.set(kept, hop);
    return hop;
  }

  #ipv4Hop(key: string, bits: number): Hop {
    return { key, trusted: this.#proxies.hasIpv4(bits), trustedCaller: this.#callers.hasIpv4(bits) };
  }

  #readUnusual(text: string): Hop | undefined {
    const library = this.#ipaddr();
    const address = parseAddress(text, library);
    if (address === undefined) return undefined;
    const key = addressKey(address);
    if (address.kind() === 'ipv4') return this.#ipv4Hop(key, ipv4Bits(key));
    const trusted = this.#proxies.hasIpv6(address, library);
    return { key, trusted, trustedCaller: this.#callers.hasIpv6(address, library) };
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
