import { ipv4Range, UNIX_PEER, type Address, type Ipaddr } from './addresses.ts';

/** A list of addresses from the policy, as `parseRanges` gave it. */
export class Ranges {
  readonly hasUnix: boolean;
  readonly #written: readonly string[];
  readonly #ipv4: readonly { first: number; last: number }[];
  #ipv6: [Address, number][] | undefined;

  constructor(written: readonly string[]) {
    this.#written = written;
    this.#ipv4 = written.flatMap((range) => ipv4Range(range) ?? []);
    this.hasUnix = written.includes(UNIX_PEER);
  }

  hasIpv4(bits: number): boolean {
    for (const { first, last } of this.#ipv4) if (bits >= first && bits <= last) return true;
    return false;
  }

  hasIpv6(address: Address, library: Ipaddr): boolean {
    this.#ipv6 ??= this.#written.filter((range) => range.includes(':')).map((range) => library.parseCIDR(range));
    return this.#ipv6.some((range) => address.match(range));
  }
}
