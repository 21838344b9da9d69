import type { Clock } from '../../base/clock.ts';
import type { Worker } from '../../cluster/primary.ts';
import type { AdminSettings } from '../../policy/sections/admin.ts';
import type { MetricName } from '../metrics/catalogue.ts';
import { measure } from '../metrics/measure.ts';
import { Readings } from '../metrics/readings.ts';
import type { AgentSnapshot } from '../snapshot.ts';
import type { Survey, WorkerReport } from './survey.ts';

/** A worker that takes longer is shown as it last was, so that one blocked worker does not blank the page. */
const ANSWER_MS = 300;
/** Each worker names its own routes and resources, so those of ended workers would add up for as long as the primary lives. */
const ENDED_NAMES = [
  { label: 'route', metric: 'request.offered', most: 2_000 },
  { label: 'resource', metric: 'resource.time', most: 200 },
] as const;

export interface Fleet {
  connected(): readonly Pick<Worker, 'key' | 'id' | 'pid' | 'isSelf'>[];
  /** Asks every worker for a report. */
  ask(): void;
}

interface Member {
  settings: AdminSettings;
  report?: { readonly snapshot: AgentSnapshot; readonly readings: Readings; readonly atMs: number };
}

/** In a primary: the workers that want the admin port, and what each last reported. */
export class Workers {
  readonly #fleet: Fleet;
  readonly #clock: Clock;
  readonly #members = new Map<number, Member>();
  /** Without the counts of workers that have ended, each restart would read as a reset of every counter. */
  readonly #ended = new Readings();
  #awaited = new Set<number>();
  #round: { readonly done: Promise<void>; end(): void } | undefined;

  constructor(fleet: Fleet, clock: Clock) {
    this.#fleet = fleet;
    this.#clock = clock;
  }

  /** Those of the oldest worker. A primary that serves nothing does not watch the policy, so its own may be old. */
  get settings(): AdminSettings | undefined {
    return this.#members.values().next().value?.settings;
  }

  enrol(key: number, settings: AdminSettings | undefined): void {
    if (settings) this.#members.set(key, { ...this.#members.get(key), settings });
    else this.#members.delete(key);
  }

  receive(key: number, snapshot: AgentSnapshot): void {
    const member = this.#members.get(key);
    if (member) member.report = { snapshot, readings: measure(snapshot), atMs: this.#clock.now() };
    this.#awaited.delete(key);
    if (this.#awaited.size === 0) this.#round?.end();
  }

  async survey(ownSnapshot: () => AgentSnapshot): Promise<Survey> {
    const connected = new Map(this.#fleet.connected().map((worker) => [worker.key, worker]));
    for (const [key, { report }] of this.#members) {
      if (connected.has(key)) continue;
      if (report) this.#keepCounts(report.readings);
      this.#members.delete(key);
    }
    if (this.#members.size > 0) await this.#askAll();

    const own = ownSnapshot();
    const workers: WorkerReport[] = [];
    const ownIsWorker = [...this.#members.keys()].some((key) => connected.get(key)?.isSelf);
    const idle = !ownIsWorker && this.#members.size > 0 && own.traffic.length === 0;
    const readings = idle || ownIsWorker ? new Readings() : measure(own);
    // An idle primary's signals and policy say nothing about the service, but its faults do.
    if (idle) readings.include(measure(own), 'counts');
    readings.include(this.#ended);
    for (const [key, { report }] of this.#members) {
      const worker = connected.get(key);
      if (!report || !worker) continue;
      readings.include(report.readings);
      workers.push({
        id: worker.id,
        pid: worker.pid,
        ageMs: this.#clock.now() - report.atMs,
        snapshot: report.snapshot,
      });
    }
    return { own, ownIsWorker, workers: workers.sort((a, b) => a.id - b.id), readings };
  }

  /** Call it while the worker is still a member, so that its routes stay for the worker that replaces it. */
  #keepCounts(readings: Readings): void {
    this.#ended.include(readings, 'counts');
    for (const { label, metric, most } of ENDED_NAMES) {
      if (namesIn(this.#ended, metric, label).size <= most) continue;
      const reports = [...this.#members.values()].flatMap(({ report }) => report ?? []);
      const inUse = new Set(reports.flatMap((report) => [...namesIn(report.readings, metric, label)]));
      this.#ended.forget((labels) => label in labels && !inUse.has(labels[label]));
    }
  }

  /** Surveys that overlap share one round of questions. */
  #askAll(): Promise<void> {
    if (this.#round) return this.#round.done;
    this.#awaited = new Set(this.#members.keys());
    let resolve!: () => void;
    const done = new Promise<void>((resolveDone) => (resolve = resolveDone));
    const end = (): void => {
      cancel();
      this.#round = undefined;
      resolve();
    };
    const cancel = this.#clock.after(ANSWER_MS, end);
    this.#round = { done, end };
    this.#fleet.ask();
    return done;
  }
}

function namesIn(readings: Readings, metric: MetricName, label: string): Set<unknown> {
  return new Set(Array.from(readings.of(metric).values(), ({ labels }) => labels[label]));
}
