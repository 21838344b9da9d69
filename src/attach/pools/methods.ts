// The changes that adapters make to a pool's class.
import { replaceMethod } from '../replace-method.ts';
import type { PoolAdapter } from './adapter.ts';
import { inCallersContext } from './callers-context.ts';
import type { Claim, Ending } from './claim.ts';
import type { WatchedPool } from './watched-pool.ts';
import type { Watcher } from './watcher.ts';

export type Method<Pool, Argument = unknown, Result = unknown> = (this: Pool, argument: Argument) => Result;
type AnyMethod = (this: object, ...args: unknown[]) => unknown;

export class PoolMethods {
  readonly #prototype: object;
  readonly #adapter: PoolAdapter;
  readonly #watcher: Watcher;

  constructor(prototype: object, adapter: PoolAdapter, watcher: Watcher) {
    this.#prototype = prototype;
    this.#adapter = adapter;
    this.#watcher = watcher;
  }

  wrap(name: string, wrap: (original: AnyMethod) => AnyMethod): void {
    this.#watcher.onStop(replaceMethod(this.#prototype as Record<string, AnyMethod>, name, wrap));
  }

  /** `acquire` must see to it that the claim holds a connection or fails. If the library throws, it fails here. */
  acquires<Pool, Argument, Result>(
    name: string,
    acquire: (pool: Pool, claim: Claim, original: Method<Pool, Argument, Result>, argument: Argument) => Result,
  ): void {
    const watcher = this.#watcher;
    const adapter = this.#adapter;
    this.wrap(
      name,
      (original) =>
        function (...args) {
          const claim = watcher.claim(this, adapter);
          if (!claim) return original.apply(this, args);
          try {
            return acquire(this as Pool, claim, original as Method<Pool, Argument, Result>, args[0] as Argument);
          } catch (error) {
            claim.fail('ignored');
            throw error;
          }
        },
    );
  }

  /** The method takes a connection back. Its lease ends afterwards, so that the next waiter finds it free. */
  releases(name: string, ending: Ending): void {
    const watcher = this.#watcher;
    this.wrap(
      name,
      (original) =>
        function (...args) {
          const lease = watcher.find(this)?.takeBack(args[0]);
          try {
            return original.apply(this, args);
          } finally {
            lease?.release(ending);
          }
        },
    );
  }

  before<Pool, Args extends unknown[]>(
    name: string,
    task: (watched: WatchedPool, pool: Pool, args: Args) => void,
  ): void {
    const watcher = this.#watcher;
    this.wrap(
      name,
      (original) =>
        function (...args) {
          const watched = watcher.find(this);
          try {
            if (watched) task(watched, this as Pool, args as Args);
          } catch (error) {
            watcher.queues.reporter.fault('pool', error);
          }
          return original.apply(this, args);
        },
    );
  }

  ends(name: string): void {
    this.before(name, (watched) => watched.close());
  }

  /** The method or getter counts the library's waiters, and must count the agent's too. */
  countsWaiters(name: string): void {
    const watcher = this.#watcher;
    const prototype = this.#prototype;
    const add = (original: AnyMethod): AnyMethod =>
      function () {
        return (original.call(this) as number) + (watcher.find(this)?.waiters.count ?? 0);
      };
    const getter = (): AnyMethod | undefined => Object.getOwnPropertyDescriptor(prototype, name)?.get;
    const original = getter();
    if (!original) return this.wrap(name, add);
    const get = add(original);
    Object.defineProperty(prototype, name, { get });
    watcher.onStop(() => {
      if (getter() === get) Object.defineProperty(prototype, name, { get: original });
    });
  }

  /** The method's last argument may be a callback, from which the request goes on to its next query. */
  callsBack(name: string): void {
    const { queues } = this.#watcher;
    this.wrap(
      name,
      (original) =>
        function (...args) {
          const last = args.at(-1);
          if (typeof last === 'function' && queues.active) {
            args[args.length - 1] = inCallersContext(last as (...results: unknown[]) => unknown);
          }
          return original.apply(this, args);
        },
    );
  }
}
