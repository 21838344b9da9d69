import type { Policy } from '../policy/policy.ts';
import { Admission } from './admission.ts';
import { Calls } from './calls.ts';
import { FastPath } from './fast-path.ts';
import type { Host } from './host.ts';
import type { Jobs } from './jobs.ts';
import { snapshotLimiters } from './limiter-snapshots.ts';
import { Requests } from './requests.ts';
import type { Resources } from './resources/resources.ts';
import type { Decision, EngineSnapshot } from './snapshot.ts';

/** A queue that was strained this lately counts as so much pressure. */
const STRAIN = { withinMs: 200, pressure: 1.5 };

/** Applies a policy to requests and other work. What it has learned outlives a change of policy. */
export class Engine {
  policy!: Policy;
  readonly requests: Requests;
  readonly calls: Calls;
  readonly resources: Resources;
  readonly jobs: Jobs;
  readonly #host: Host;
  readonly #admission: Admission;
  readonly #fastPath: FastPath;

  constructor(host: Host, policy: Policy) {
    this.#host = host;
    const admission = new Admission(host, policy, ({ request }) =>
      request ? this.requests.identity.caller(request) : '',
    );
    this.#admission = admission;
    this.#fastPath = new FastPath(host, admission);
    this.requests = new Requests(host, admission, this.#fastPath);
    this.calls = new Calls(host, admission, this.#fastPath);
    this.resources = admission.resources;
    this.jobs = admission.jobs;
    this.update(policy);
  }

  update(policy: Policy): void {
    this.requests.configure(policy);
    this.policy = policy;
    this.#admission.configure(policy);
    this.#fastPath.revoke();
  }

  /** A server has accepted a connection, so more may be waiting in the kernel. */
  noteAccepted(): void {
    this.#admission.dispatcher.noteAccepted();
    this.jobs.noteAccepted();
  }

  /** Call about ten times a second. */
  tick(): void {
    this.#fastPath.revoke();
    this.#admission.tick(this.#host.loop.now());
  }

  /** How strained the process is. 1 means at its targets, or that work queues for longer than a burst explains. */
  get pressure(): number {
    const { room, process } = this.#admission;
    const now = this.#host.loop.now();
    for (const { queue } of room.limiters) {
      if (now - queue.strainedAt < STRAIN.withinMs) return Math.max(STRAIN.pressure, process.pressure);
    }
    return process.pressure;
  }

  /** Whether any work waits on the engine. */
  get hasWaiters(): boolean {
    return this.#admission.room.limiters.size > 0 || this.jobs.waiting > 0;
  }

  observe(listener: ((decision: Decision) => void) | undefined): void {
    this.#admission.recorder.listener = listener;
    this.#fastPath.revoke();
  }

  /** The part of the snapshot that is cheap enough to read on every tick. */
  status(): Pick<EngineSnapshot, 'mode' | 'shedding'> {
    return { mode: this.policy.mode, shedding: this.#admission.recorder.shedding(this.#host.loop.now()) };
  }

  snapshot(): EngineSnapshot {
    const { process, room, routes } = this.#admission;
    return {
      ...this.status(),
      controller: this.policy.controller,
      inFlight: process.requests + this.#fastPath.countWaiting(),
      queued: [...room.limiters].reduce((sum, { queue }) => sum + queue.size, 0),
      background: { running: this.jobs.running, waiting: this.jobs.waiting },
      signals: process.snapshot(),
      gates: snapshotLimiters(this.#admission, this.requests.caps.values(), this.calls.targets),
      resources: this.resources.snapshot(this.#host.loop.now()),
      traffic: [...routes].flatMap((route) => route.traffic()),
    };
  }
}
