import { guarded } from '../../base/reporter.ts';
import { replaceMethod } from '../replace-method.ts';
import { hasShape, type OwnerAdapter, type PoolAdapter } from './adapter.ts';
import type { Claim } from './claim.ts';
import { PoolMethods } from './methods.ts';
import type { ResourceQueues } from './queues.ts';
import { WatchedPool } from './watched-pool.ts';

const watchers = new WeakMap<ResourceQueues, Watcher>();

/** The hooks and `watchPool` share one, so that no class is patched twice and no call takes two leases. */
export function watcherFor(queues: ResourceQueues): Watcher {
  let watcher = watchers.get(queues);
  if (!watcher) watchers.set(queues, (watcher = new Watcher(queues)));
  return watcher;
}

/** Knows which classes are patched and which pools are watched. */
export class Watcher {
  readonly queues: ResourceQueues;
  readonly #patched = new WeakSet<object>();
  readonly #pools = new WeakMap<object, WatchedPool>();
  /** The pools whose name came from their owner or from the app. */
  readonly #named = new WeakSet<object>();
  readonly #everyPool = new Set<WeakRef<WatchedPool>>();
  readonly #collected = new FinalizationRegistry<WeakRef<WatchedPool>>((ref) => this.#everyPool.delete(ref));
  readonly #undo: (() => void)[] = [];
  #stopped = false;

  constructor(queues: ResourceQueues) {
    this.queues = queues;
  }

  get stopped(): boolean {
    return this.#stopped;
  }

  /** Patches the class of `object`, which is a pool or a prototype. */
  patchPools(object: object, adapter: PoolAdapter): void {
    const prototype = this.#unpatchedClass(object, adapter.shape[0]);
    if (prototype) adapter.patch(new PoolMethods(prototype, adapter, this));
  }

  /** Patches the class of `object`, which is an owner or a prototype, to name its pools before their first use. */
  patchOwners(object: object, adapter: OwnerAdapter): void {
    const prototype = this.#unpatchedClass(object, adapter.method);
    if (!prototype) return;
    const namePools = (owner: object): void => {
      if (!this.#stopped) guarded(this.queues.reporter, 'pool', () => this.#namePools(owner, adapter));
    };
    this.onStop(
      replaceMethod(
        prototype as Record<string, (this: object, ...args: unknown[]) => unknown>,
        adapter.method,
        (original) =>
          function (...args) {
            namePools(this);
            return original.apply(this, args);
          },
      ),
    );
  }

  find(pool: object): WatchedPool | undefined {
    return this.#pools.get(pool);
  }

  /** Undefined means that the call goes straight to the library. */
  claim(pool: object, adapter: PoolAdapter): Claim | undefined {
    if (this.#stopped || !this.queues.active) return undefined;
    try {
      return this.#watch(pool, adapter)?.claim(adapter.size(pool));
    } catch (error) {
      this.queues.reporter.fault('pool', error);
      return undefined;
    }
  }

  rename(pool: object, adapter: PoolAdapter, name: string): void {
    this.#named.add(pool);
    this.#watch(pool, adapter)?.rename(name);
  }

  onStop(undo: () => void): void {
    this.#undo.push(undo);
  }

  /** Leaves every waiter to its library, and puts the methods back. One that has been wrapped since passes calls on. */
  stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    watchers.delete(this.queues);
    for (const ref of this.#everyPool) ref.deref()?.close();
    for (const undo of this.#undo.splice(0).reverse()) undo();
  }

  #watch(pool: object, adapter: PoolAdapter): WatchedPool | undefined {
    let watched = this.#pools.get(pool);
    if (watched || !hasShape(pool, adapter.shape)) return watched;
    watched = new WatchedPool(this.queues, adapter.name(pool));
    this.#pools.set(pool, watched);
    const ref = new WeakRef(watched);
    this.#everyPool.add(ref);
    this.#collected.register(watched, ref);
    return watched;
  }

  #namePools(owner: object, adapter: OwnerAdapter): void {
    for (const { pool, name } of adapter.pools(owner)) {
      if (this.#named.has(pool as object) || !hasShape(pool, adapter.poolAdapter.shape)) continue;
      const known = name();
      if (known !== undefined) this.rename(pool, adapter.poolAdapter, known);
    }
  }

  /** The library's own class is the last in the chain that has `method`, since an app's subclass may override it. */
  #unpatchedClass(object: object, method: string): object | undefined {
    let found: object | undefined;
    for (let link: object | null = object; link; link = Object.getPrototypeOf(link)) {
      if (Object.hasOwn(link, method)) found = link;
    }
    if (!found || this.#patched.has(found)) return undefined;
    this.#patched.add(found);
    return found;
  }
}
