import { hookHttp } from '../attach/outgoing/http.ts';
import { hookUndici } from '../attach/outgoing/undici.ts';
import type { ResourceQueues } from '../attach/pools/queues.ts';
import { rankOf } from '../base/priority.ts';
import type { Engine } from '../engine/engine.ts';
import { Hosts } from '../outbound/hosts.ts';
import { Protection, type ProtectionDependencies } from '../outbound/protection.ts';
import type { OutboundSnapshot } from '../outbound/snapshot.ts';
import { foregroundClock } from '../platform/clock.ts';
import { workContext } from '../platform/context.ts';
import type { Policy } from '../policy/policy.ts';
import type { ProtectionInput } from '../policy/sections/outbound.ts';
import { changesNothing, mergeSettings, readGuardSettings, type GuardOptions } from './guard-options.ts';
import { openLimiter } from './limiters.ts';

const MOST_GUARDS = 500;
const LONGEST_NAME = 200;
/** The guard that names past the limit share. */
const OTHER = 'other';

interface NamedGuard {
  readonly protection: Protection;
  input: ProtectionInput;
}

/** The process's guards and listed hosts. It hooks no client until the agent is active or a host is listed. */
export class Outbound {
  readonly #dependencies: ProtectionDependencies;
  readonly #queues: ResourceQueues;
  readonly #guards = new Map<string, NamedGuard>();
  #listed = new Map<string, Protection>();
  #hosts = new Hosts<Protection>();
  #unhooks: (() => void)[] | undefined;

  constructor(engine: Engine, queues: ResourceQueues) {
    const { reporter } = (this.#queues = queues);
    const { AsyncResource } = process.getBuiltinModule('node:async_hooks');
    this.#dependencies = {
      engine,
      reporter,
      clock: foregroundClock,
      random: Math.random,
      captureScope: () => new AsyncResource('spillway'),
      openShared: (settings) => openLimiter(settings, engine.policy.redis, reporter),
    };
  }

  /** The engine must have this policy already. */
  update(policy: Policy): void {
    const before = this.#listed;
    const rules = policy.mode === 'off' ? [] : policy.outbound;
    this.#listed = new Map();
    this.#hosts = new Hosts();
    for (const rule of rules) {
      const protection = before.get(rule.host) ?? new Protection(rule.host, 'host', this.#dependencies);
      this.#listed.set(rule.host, protection);
      this.#hosts.add(rule.host, protection);
      protection.configure(rule);
    }
    for (const [host, protection] of before) if (!this.#listed.has(host)) protection.close();
    for (const { protection } of this.#guards.values()) protection.configure(protection.settings);

    const queues = this.#queues;
    if (rules.length === 0 && !queues.active) return;
    const outgoing = { hosts: () => this.#hosts, queues, reporter: queues.reporter };
    this.#unhooks ??= [hookHttp(outgoing), hookUndici(outgoing)];
  }

  guard(name: string, options: GuardOptions<unknown> | undefined): Protection {
    const guard = this.#guards.get(name) ?? this.#addGuard(name, options);
    if (options === undefined) return guard.protection;
    if (typeof options !== 'object' || options === null) throw new TypeError('guard() takes its options as an object.');
    if (!changesNothing(options, guard.input)) {
      const input = mergeSettings(guard.input, options);
      guard.protection.configure(readGuardSettings(name, input));
      guard.input = input;
    }
    return guard.protection;
  }

  mayRetry(target: string | URL): boolean {
    if (typeof target !== 'string' && !(target instanceof URL)) {
      throw new TypeError("mayRetry() takes a guard's name, a listed host or a URL.");
    }
    const text = String(target);
    const protection =
      this.#guards.get(text)?.protection ?? this.#hosts.findUrl(text.includes('://') ? text : `http://${text}`);
    if (!protection) return true;
    return protection.health.mayRetry(rankOf(workContext.getStore()?.priority ?? 'normal')) || !protection.enforcing;
  }

  snapshot(): OutboundSnapshot {
    return this.#all().map((protection) => protection.snapshot());
  }

  stop(): void {
    this.#hosts = new Hosts();
    for (const unhook of this.#unhooks ?? []) unhook();
    for (const protection of this.#all()) protection.close();
  }

  #all(): Protection[] {
    return [...this.#listed.values(), ...[...this.#guards.values()].map((guard) => guard.protection)];
  }

  #addGuard(name: string, options: GuardOptions<unknown> | undefined): NamedGuard {
    if (typeof name !== 'string' || name === '' || name.length > LONGEST_NAME) {
      throw new TypeError(`guard() takes a name of 1 to ${LONGEST_NAME} characters first, as in guard('db', work).`);
    }
    if (this.#guards.size >= MOST_GUARDS && name !== OTHER) {
      const cause = `There are more than ${MOST_GUARDS} guard names. Name the dependency, not the user or the item`;
      // Sharing a gate does no harm, but a limit that was asked for must not be dropped or imposed on others.
      if (options && !changesNothing(options, {})) throw new RangeError(`${cause}.`);
      this.#dependencies.reporter.log('warn', 'guard-names', `${cause}. Further names share the guard "${OTHER}"`);
      return this.#guards.get(OTHER) ?? this.#addGuard(OTHER, undefined);
    }
    const guard = { protection: new Protection(name, 'guard', this.#dependencies), input: {} };
    guard.protection.configure(readGuardSettings(name, guard.input));
    this.#guards.set(name, guard);
    return guard;
  }
}
