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
  readonly #byKey = new Map<string, number>();
  readonly #ranges: { readonly base: Address; readonly bits: number; readonly index: number }[] = [];
  readonly #byAddress = new Map<string, number>();

  /** `keyFor` gives the key under which the limit counts a value that the policy names. */
  constructor(
    overrides: readonly Override[],
    keyFor: (value: string) => string,
    identity: Identity,
    ipaddr: () => Ipaddr,
  ) {
    this.#identity = identity;
    this.#ipaddr = ipaddr;
    this.#none = overrides.length;
    overrides.forEach(({ keys, addresses }, index) => {
      for (const key of keys.map(keyFor)) if (!this.#byKey.has(key)) this.#byKey.set(key, index);
      for (const range of addresses) {
        const [base, bits] = ipaddr().parseCIDR(range);
        this.#ranges.push({ base, bits, index });
      }
    });
  }

  /** The override's index, or the number of overrides when none applies. */
  find(key: string, request: RequestFacts): number {
    const byKey = this.#byKey.get(key) ?? this.#none;
    return this.#ranges.length === 0 ? byKey : Math.min(byKey, this.#findAddress(this.#identity.address(request)));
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
