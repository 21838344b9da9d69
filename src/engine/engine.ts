import type { Policy } from '../policy/policy.ts';
import { Flow } from './flow.ts';
import { snapshotGates } from './gate-snapshots.ts';
import type { Host } from './host.ts';
import { Requests } from './requests.ts';
import type { Decision, EngineSnapshot } from './snapshot.ts';
import type { Ending, Ticket } from './ticket.ts';
import { WorkGates } from './work-gates.ts';

/** A queue that was strained this lately counts as so much pressure. */
const STRAIN = { withinMs: 200, pressure: 1.5 };

/** Applies a policy to requests and other work. What it has learned outlives a change of policy. */
export class Engine {
  policy!: Policy;
  readonly requests: Requests;
  readonly work: WorkGates;
  readonly #host: Host;
  readonly #flow: Flow;

  constructor(host: Host, policy: Policy) {
    this.#host = host;
    this.#flow = new Flow(host, policy, ({ request }) => (request ? this.requests.identity.caller(request) : ''));
    this.requests = new Requests(host, this.#flow);
    this.work = new WorkGates(host.loop, this.#flow);
    this.update(policy);
  }

  update(policy: Policy): void {
    this.requests.configure(policy);
    this.policy = policy;
    this.#flow.configure(policy);
  }

  /** Gives back a running ticket's slots. Further calls do nothing. */
  finish(ticket: Ticket, ending: Ending): void {
    this.#flow.finish(ticket, ending);
  }

  /** Takes a waiting ticket out of its queue. Its transport is not told. */
  cancel(ticket: Ticket): void {
    this.#flow.room.cancel(ticket);
  }

  /** A server has accepted a connection, so more may be waiting in the kernel. */
  noteAccepted(): void {
    this.#flow.scheduler.noteAccepted();
  }

  /** Call about ten times a second. */
  tick(): void {
    this.requests.lane.revoke();
    this.#flow.tick(this.#host.loop.now());
  }

  /** How strained the process is. 1 means at its targets, or that work queues for longer than a burst explains. */
  get pressure(): number {
    const { queues, process } = this.#flow;
    const now = this.#host.loop.now();
    for (const gate of queues.gates) {
      if (now - gate.strainedAt < STRAIN.withinMs) return Math.max(STRAIN.pressure, process.pressure);
    }
    return process.pressure;
  }

  /** Whether any work waits on the engine. */
  get hasWaiters(): boolean {
    return this.#flow.queues.gates.size > 0;
  }

  observe(listener: ((decision: Decision) => void) | undefined): void {
    this.#flow.ledger.listener = listener;
    this.requests.lane.revoke();
  }

  /** The part of the snapshot that is cheap enough to read on every tick. */
  status(): Pick<EngineSnapshot, 'mode' | 'shedding'> {
    return { mode: this.policy.mode, shedding: this.#flow.ledger.shedding(this.#host.loop.now()) };
  }

  snapshot(): EngineSnapshot {
    this.requests.lane.revoke();
    const { process, running, queues } = this.#flow;
    const routes = [...this.#flow.routes];
    return {
      ...this.status(),
      controller: this.policy.controller,
      inFlight: running.requests,
      queued: [...queues.gates].reduce((sum, gate) => sum + gate.queued, 0),
      signals: process.snapshot(),
      gates: snapshotGates(this.#flow, routes, [...this.requests.caps.values()]),
      resources: [],
      traffic: routes.flatMap((route) => route.traffic()),
    };
  }
}
