import type { RequestFacts } from '../../base/request.ts';
import type { Address, Ipaddr } from '../../policy/addresses.ts';
import type { Identity } from '../../policy/identity.ts';
import type { Override } from '../../policy/sections/limits.ts';

const MOST_ADDRESSES_KEPT = 10_000;
const SUBSCRIBER_BITS = 56;

/** Finds the first of a limit's overrides that names a request. */
export class Overrides {
  readonly #identity: Identity;
  readonly #ipaddr: () => Ipaddr;
  readonly #none: number;
  /** For each part of the limit's key. */
  readonly #byKey: Map<string, number>[];
  readonly #ranges: { readonly base: Address; readonly bits: number; readonly index: number }[] = [];
  readonly #byAddress = new Map<string, number>();

  /** For each part of the limit's key, `namers` gives the keys that a value in the policy stands for. */
  constructor(
    overrides: readonly Override[],
    namers: readonly ((value: string) => string[])[],
    identity: Identity,
    ipaddr: () => Ipaddr,
  ) {
    this.#identity = identity;
    this.#ipaddr = ipaddr;
    this.#none = overrides.length;
    this.#byKey = namers.map((named) => {
      const pairs = overrides.flatMap(({ keys }, index) => keys.flatMap(named).map((key) => [key, index] as const));
      return new Map(pairs.reverse());
    });
    overrides.forEach(({ addresses }, index) => {
      for (const range of addresses) {
        const [base, bits] = ipaddr().parseCIDR(range);
        this.#ranges.push({ base, bits, index });
      }
    });
  }

  /** The override's index, or -1 when none applies. */
  find(parts: readonly string[], request: RequestFacts): number {
    let index = this.#ranges.length === 0 ? this.#none : this.#findAddress(this.#identity.address(request));
    for (let at = 0; at < parts.length; at++) index = Math.min(index, this.#byKey[at]!.get(parts[at]!) ?? index);
    return index < this.#none ? index : -1;
  }

  #findAddress(addressKey: string): number {
    let index = this.#byAddress.get(addressKey);
    if (index !== undefined) return index;
    // An IPv6 client is known only by its /56, so a narrower range stands for that.
    const [text = '', isSubnet] = addressKey.split('/');
    const address = this.#ipaddr().isValid(text) ? this.#ipaddr().parse(text) : undefined;
    const fits = ({ base, bits }: { base: Address; bits: number }): boolean =>
      base.kind() === address?.kind() && address.match(base, isSubnet ? Math.min(bits, SUBSCRIBER_BITS) : bits);
    index = this.#ranges.find(fits)?.index ?? this.#none;
    if (this.#byAddress.size >= MOST_ADDRESSES_KEPT) this.#byAddress.clear();
    this.#byAddress.set(addressKey, index);
    return index;
  }
}
