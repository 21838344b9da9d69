// What each library's adapter provides.
//
// A caller that must wait gets the library's own request, with its timer, errors and events. The adapter keeps that
// request out of the library's queue until the lease is granted.
import type { Library } from './loading.ts';
import type { PoolMethods } from './methods.ts';

export interface PoolAdapter<Pool extends object = object> {
  /** Its files export the pool's class. */
  readonly library: Library;
  /** Every property that the adapter relies on. The first is a method of the pool's class. */
  readonly shape: readonly [string, ...string[]];
  name(pool: Pool): string;
  size(pool: Pool): number;
  patch(methods: PoolMethods): void;
}

/** For a library that owns pools which do not know their database. */
export interface OwnerAdapter<Owner extends object = object> {
  /** Its files export the owner's class. */
  readonly library: Library;
  /** The method that the owner calls before each use of a pool. */
  readonly method: string;
  readonly poolAdapter: PoolAdapter;
  pools(owner: Owner): readonly OwnedPool[];
}

export interface OwnedPool {
  readonly pool: unknown;
  /** Tells this pool from the owner's others. */
  readonly role?: string;
  /** Undefined while the owner does not know yet. */
  name(): string | undefined;
}

export function hasShape(value: unknown, shape: readonly string[]): value is object {
  return typeof value === 'object' && value !== null && shape.every((key) => key in value);
}
