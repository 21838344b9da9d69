import type { Clock } from '../../base/clock.ts';
import { measure } from '../metrics/measure.ts';
import type { Readings } from '../metrics/readings.ts';
import { describeShedding } from '../sentence.ts';
import { headlineOf, noticesOf } from './headline.ts';
import { chartedLimits, gateStatuses, routeLimits, worstSignals } from './load.ts';
import { resourceStatuses } from './resources.ts';
import type { Sample, Status } from './status.ts';
import { servingSnapshots, type Survey } from './survey.ts';
import { classFlows, classStatuses, flowOf, quotaStatuses, routeStatuses, type Window } from './traffic.ts';

const HISTORY_SAMPLES = 300;
/** Rates in the tables cover this many samples. */
const RECENT_SAMPLES = 5;
const MAX_ROWS = 100;
/** Over less time than this, a rate is mostly noise. */
const MIN_WINDOW_MS = 250;

/** Remembers the last five minutes, so that an operator who opens the page sees how the trouble began. */
export class Monitor {
  readonly #service: string;
  readonly #clock: Pick<Clock, 'now' | 'wallNow'>;
  readonly #history: Sample[] = [];
  readonly #recent: { atMs: number; readings: Readings }[] = [];
  #knownWorkers = new Set<string>();
  #state: Status['state'] | undefined;
  #since = 0;

  constructor(service: string, clock: Pick<Clock, 'now' | 'wallNow'>) {
    this.#service = service;
    this.#clock = clock;
  }

  /** Call about once a second. */
  record(survey: Survey): void {
    const atMs = this.#clock.now();
    const last = this.#recent.at(-1);
    if (last && atMs - last.atMs < MIN_WINDOW_MS) return;
    this.#headline(survey);
    this.#meetWorkers(survey);
    if (this.#recent.push({ atMs, readings: survey.readings }) > RECENT_SAMPLES) this.#recent.shift();
    if (!last) return;
    const snapshots = servingSnapshots(survey);
    const sample: Sample = {
      // The charts need times that only rise, which the wall clock does not promise.
      at: Math.max(this.#clock.wallNow(), (this.#history.at(-1)?.at ?? 0) + 1),
      classes: classFlows(this.#window(survey, last)),
      gates: chartedLimits(gateStatuses(survey.readings), resourceStatuses(snapshots)),
      signals: worstSignals(snapshots),
    };
    if (this.#history.push(sample) > HISTORY_SAMPLES) this.#history.shift();
  }

  /** `after` leaves out the history up to that time, which a page already has. */
  status(survey: Survey, after = 0): Status {
    this.#meetWorkers(survey);
    const snapshots = servingSnapshots(survey);
    const { mode, controller, policy } = snapshots[0]!;
    const window = this.#window(survey, this.#recent[0] ?? { atMs: this.#clock.now(), readings: survey.readings });
    const limits = routeLimits(snapshots);
    const routes = routeStatuses(window, (route) => limits.get(route));
    return {
      service: this.#service,
      ...this.#headline(survey),
      now: this.#clock.wallNow(),
      notices: noticesOf(survey, window),
      mode,
      controller,
      policy,
      requests: flowOf(window, ({ kind }) => kind === 'request'),
      classes: classStatuses(window),
      routes: routes.slice(0, MAX_ROWS),
      routesNotShown: Math.max(0, routes.length - MAX_ROWS),
      gates: gateStatuses(survey.readings).slice(0, MAX_ROWS),
      resources: resourceStatuses(snapshots).slice(0, MAX_ROWS),
      signals: worstSignals(snapshots),
      quotas: quotaStatuses(window).slice(0, MAX_ROWS),
      workers: survey.workers.map(({ id, pid, ageMs, snapshot }) => {
        const { inFlight, queued } = snapshot;
        const summary = describeShedding(snapshot);
        return { id, pid, summary, inFlight, queued, policyVersion: snapshot.policy.version, ageMs: Math.round(ageMs) };
      }),
      history: this.#history.filter(({ at }) => at > after),
    };
  }

  /** A worker's first report may count hours of traffic, which must not be charted as one second's. */
  #meetWorkers({ workers }: Survey): void {
    for (const { pid, id, snapshot } of workers) {
      if (this.#knownWorkers.has(`${pid} ${id}`)) continue;
      const brought = measure(snapshot);
      for (const { readings } of this.#recent) readings.include(brought, 'counts');
    }
    this.#knownWorkers = new Set(workers.map(({ pid, id }) => `${pid} ${id}`));
  }

  #headline(survey: Survey): Pick<Status, 'state' | 'summary' | 'since'> {
    const headline = headlineOf(survey);
    if (headline.state !== this.#state) this.#since = this.#clock.wallNow();
    this.#state = headline.state;
    return { ...headline, since: this.#since };
  }

  #window({ readings }: Survey, start: { atMs: number; readings: Readings }): Window {
    const seconds = Math.max(MIN_WINDOW_MS, this.#clock.now() - start.atMs) / 1000;
    return { readings, growth: readings.since(start.readings), seconds };
  }
}
