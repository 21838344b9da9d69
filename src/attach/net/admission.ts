import { Pacer } from '../../queue/pacer.ts';
import { peerAddress } from '../../base/peer.ts';
import { REASONS } from '../../base/refusal.ts';
import { guarded, type Reporter } from '../../base/reporter.ts';
import { loadIpaddr } from '../../config/libraries.ts';
import { backgroundClock, foregroundClock } from '../../platform/clock.ts';
import { Identity } from '../../policy/identity.ts';
import type { Policy } from '../../policy/policy.ts';
import { RouteNames } from '../../policy/route-names.ts';
import { Router } from '../../policy/router.ts';
import type { ConnectionSettings } from '../../policy/sections/connections.ts';
import { AddressTable } from './addresses.ts';
import type { HeldSocket } from './hold.ts';
import type { Arrival } from './intercept.ts';
import { Refuser } from './refuse.ts';
import type { ConnectionRefusal, ConnectionsSnapshot } from './snapshot.ts';
import { ConnectionWaiter, type WaiterEvents } from './waiter.ts';

export interface AdmissionDependencies {
  readonly reporter: Reporter;
  /** The process's worst signal over its target: 1 is at target. */
  readonly pressure: () => number;
  /** How many processes share the pace. */
  readonly workerCount: () => number;
  /** The sockets that the app's servers have accepted and not closed. */
  readonly openCount: () => number;
}

const NO_LIMITS: ConnectionSettings = { maxWaiting: 0, maxWaitMs: Infinity };

/** Decides for each new connection: now, later or never. */
export class ConnectionAdmission {
  readonly #dependencies: AdmissionDependencies;
  readonly #reporter: Reporter;
  readonly #pacer: Pacer;
  readonly #refuser = new Refuser(backgroundClock, (held) => this.#isProbe(held));
  readonly #addresses = new AddressTable();
  readonly #counts = { accepted: 0, delayed: 0, waitMs: 0, abandoned: 0, shadowDelayed: 0 };
  readonly #refused: Partial<Record<ConnectionRefusal, number>> = {};
  readonly #shadowRefused: Partial<Record<ConnectionRefusal, number>> = {};
  #policy!: Policy;
  #settings = NO_LIMITS;
  #identity: Identity | undefined;
  #router: Router | undefined;
  #workers = 1;

  readonly #events: WaiterEvents = {
    started: ({ arrivedAt }) => {
      this.#counts.accepted++;
      guarded(this.#reporter, 'connection', () => this.#followWorkers());
      this.#counts.delayed++;
      this.#counts.waitMs += foregroundClock.now() - arrivedAt;
    },
    refused: ({ arrival, held }, reason) => this.#refuse(arrival, reason, held),
    spoke: (waiter) => {
      if (!this.#isProbe(waiter.held)) return;
      this.#pacer.remove(waiter);
      waiter.start();
    },
    halfClosed: (waiter) => this.#pacer.doubt(waiter),
    left: (waiter) => {
      this.#pacer.remove(waiter);
      this.#counts.abandoned++;
    },
  };

  constructor(dependencies: AdmissionDependencies) {
    this.#dependencies = dependencies;
    this.#reporter = dependencies.reporter;
    const pressure = (): number => guarded(this.#reporter, 'connection-pressure', dependencies.pressure) ?? 0;
    this.#pacer = new Pacer(foregroundClock, pressure);
  }

  update(policy: Policy): void {
    this.#policy = policy;
    this.#settings = (policy.mode !== 'off' && policy.connections) || NO_LIMITS;
    this.#identity = this.#router = undefined;
    // Shadow mode delays nothing, so those that were waiting go now.
    if (policy.mode !== 'enforce' || this.#settings.pace === undefined) this.#pacer.releaseAll();
    this.#configurePacer();
  }

  /** True if the arrival is kept from the app, for now or for good. It runs none of the app's code. */
  divert(arrival: Arrival): boolean {
    return guarded(this.#reporter, 'connection', () => this.#decide(arrival)) ?? false;
  }

  snapshot(): ConnectionsSnapshot {
    const { waiting, perSecond } = this.#pacer;
    return {
      open: this.#open,
      waiting,
      ...(perSecond < Infinity && { pacePerSecond: perSecond }),
      ...this.#counts,
      refused: { ...this.#refused },
      shadowRefused: { ...this.#shadowRefused },
    };
  }

  get #open(): number {
    return Math.max(0, this.#dependencies.openCount() - this.#refuser.lingering);
  }

  #decide(arrival: Arrival): boolean {
    this.#followWorkers();
    const overCap = arrival.kind === 'upgrade' ? undefined : this.#count(arrival);
    if (this.#policy.mode === 'shadow') {
      const outcome = overCap ?? this.#pacer.rehearse();
      if (outcome === 'delayed') this.#counts.shadowDelayed++;
      else if (outcome !== 'passed') this.#shadowRefused[outcome] = (this.#shadowRefused[outcome] ?? 0) + 1;
    } else if (overCap) {
      this.#refuse(arrival, overCap);
      return true;
    } else if (!this.#pacer.tryPass()) {
      this.#pacer.enqueue(new ConnectionWaiter(arrival, foregroundClock.now(), this.#events));
      return true;
    }
    this.#counts.accepted++;
    return false;
  }

  #followWorkers(): void {
    if (this.#dependencies.workerCount() !== this.#workers) this.#configurePacer();
  }

  #configurePacer(): void {
    const { pace, maxWaiting, maxWaitMs } = this.#settings;
    this.#workers = this.#dependencies.workerCount();
    const perSecond = typeof pace === 'object' ? (pace.count * 1000) / pace.windowMs / this.#workers : pace;
    this.#pacer.configure({
      perSecond: perSecond ?? Infinity,
      controller: this.#policy.controller,
      maxWaiting,
      maxWaitMs,
    });
  }

  /** Counts a new socket against its address, unless a cap forbids it. Its server has already counted it as open. */
  #count({ socket }: Arrival): ConnectionRefusal | undefined {
    const { max, maxPerAddress } = this.#settings;
    if (max !== undefined && this.#open > max) return 'max-connections';
    if (maxPerAddress === undefined || peerAddress(socket) === undefined) return undefined;
    const identity = (this.#identity ??= new Identity(this.#policy, loadIpaddr));
    const peer = { headers: {}, socket };
    if (identity.trusts(peer)) return undefined;
    const address = identity.address(peer);
    if (this.#addresses.isFull(address, maxPerAddress)) return 'max-connections-per-address';
    this.#addresses.add(address, socket);
    return undefined;
  }

  #refuse(arrival: Arrival, reason: ConnectionRefusal, held?: HeldSocket): void {
    // Spread over as long as the line will take, so that the refused do not come back as a second storm.
    const spreadMs = 4000 + Math.min(60_000, (this.#pacer.waiting * 1000) / this.#pacer.perSecond);
    const refusal = { reason, retryAfterMs: 1000 + Math.random() * spreadMs };
    const decided = (refused: boolean): void => {
      if (!refused) return void this.#counts.accepted++;
      this.#refused[reason] = (this.#refused[reason] ?? 0) + 1;
      if (reason === 'closing') return;
      this.#reporter.log('warn', 'connection-refused', `Refusing new connections. ${REASONS[reason]}`);
    };
    guarded(this.#reporter, 'connection-refusal', () => this.#refuser.refuse(arrival, refusal, decided, held));
  }

  #isProbe(held: HeldSocket): boolean {
    return guarded(this.#reporter, 'connection-probe', () => this.#asksForExempt(held)) ?? false;
  }

  /** An orchestrator opens a new connection for each probe, and restarts a process that keeps it waiting. */
  #asksForExempt({ firstChunk, socket }: HeldSocket): boolean {
    const head = firstChunk?.toString('latin1', 0, 2048) ?? '';
    const [, method, url] = /^(GET|HEAD) (\S+) HTTP\/1/.exec(head) ?? [];
    if (url === undefined || /\nupgrade:/i.test(head)) return false;
    this.#router ??= new Router(this.#policy, new RouteNames());
    return this.#router.resolve({ method, url, headers: {}, socket }).priority === 'exempt';
  }
}
