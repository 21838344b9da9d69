import { type Controller, type ControllerKind, createController } from '../controller.ts';
import type { Baseline } from './baseline.ts';
import { untilCommonInstant } from './common-instant.ts';
import { drift, isBeyond, isDecisive, isFlat, judgeTrial, LEAST_STEP, limitFor, type Sample } from './verdicts.ts';
import { type Completion, type Conditions, type Suspicion, Watch } from './watch.ts';
import { type Load, SampleWindow } from './window.ts';

type Direction = 'up' | 'down';

/** docs/control.md draws these. */
export type Phase =
  /** No limit. A trial may be due. */
  | { readonly name: 'watch'; readonly trialAt: number }
  /** The limit is cut, and the backlog from before runs off. */
  | { readonly name: 'drain'; readonly surge: boolean }
  /** What the cut did is measured. `earlier` is a first measurement that showed no effect. */
  | { readonly name: 'trial'; readonly surge: boolean; readonly loaded: Sample; readonly earlier?: Sample }
  /** The controller keeps the limit just above the knee. */
  | { readonly name: 'hold'; readonly throughput: number; readonly next?: { direction: Direction; at: number } }
  /** The limit is moved, to learn whether throughput follows it. */
  | { readonly name: 'probe'; readonly direction: Direction; readonly from: Sample; readonly confirmed: boolean };

export interface Environment extends Conditions {
  readonly controller: ControllerKind;
  /** False in shadow mode, where no limit may be set. */
  readonly mayLimit: boolean;
  wallNow(): number;
  /** The usual latency has changed, and must be learned again. */
  forgetBaselines(): void;
}

const WATCHING: Phase = { name: 'watch', trialAt: Infinity };
/** An experiment halves or doubles the concurrency. A smaller step would take far longer to measure. */
const STEP = 2;
/** The relative errors at which a measurement ends. */
const PRECISION = { experiment: 0.06, hold: 0.04 };
/** Work waits on a mere suspicion, so an experiment ends after this many latencies, however rough its result. */
const EXPERIMENT_LATENCIES = 5;
/** A baseline from a healthy past is checked only if the overload lasts, since a probe costs throughput. */
const VERIFY_AFTER_MS = 15_000;
const LEAST_WINDOW = { ms: 20, latencies: 2, successes: 6 };
/** The limit is lifted once it has held nothing back for this long. */
const CALM = { ms: 2000, latencies: 10 };

/** Finds and holds the concurrency limit of a resource whose capacity is unknown, from the latency of its work. */
export class Saturation {
  phase: Phase = WATCHING;
  limit = Infinity;
  /** What the watch last found. */
  suspicion: Suspicion = 'none';
  /** Latency over baseline, as last measured or as expected after a change. */
  stretch = 1;

  readonly #environment: Environment;
  readonly #watch = new Watch();
  readonly #window = new SampleWindow();
  #controller: Controller | undefined = undefined;
  /** The stretch with no queue. Only experiments raise it, so it cannot creep. */
  #unloaded = 1;
  #baselineMs = 0;
  /** The throughput lately, smoothed. */
  #throughput = 0;
  /** True until work from before a cut has left. */
  #settling = false;
  #boundAt = 0;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** Whether more concurrency is known not to help. Until then, the excess waits and is not refused. */
  get confirmed(): boolean {
    const { phase } = this;
    return phase.name === 'hold' || (phase.name === 'probe' && phase.confirmed);
  }

  /** Whether latencies are free of queueing, as far as is known. */
  get healthy(): boolean {
    return this.phase === WATCHING && this.suspicion === 'none';
  }

  /** A baseline that began with the quickest few must go on learning, or all that follows would look slow. */
  mayTeach(baseline: Baseline): boolean {
    return (
      this.healthy ||
      baseline.samples === 0 ||
      (this.limit === Infinity && !baseline.established && !this.#watch.established)
    );
  }

  get latencyMs(): number {
    return this.#baselineMs * this.stretch;
  }

  /** The latency that work would have with no queue, if the worst is true of the resource. */
  get ownLatencyMs(): number {
    const { phase } = this;
    return 'surge' in phase && phase.surge ? this.#baselineMs : this.latencyMs;
  }

  /** So much work that was already in flight has come to count as the resource's, or has ceased to. */
  adopt(count: number): void {
    const { phase } = this;
    this.#watch.adopt(count);
    // It brings a backlog of its own.
    if (phase.name === 'trial' && count > this.limit / 4) this.phase = { name: 'drain', surge: phase.surge };
  }

  record(now: number, load: Load, completion: Completion): void {
    const { phase } = this;
    const { latencyMs, baselineMs, succeeded } = completion;
    this.#baselineMs += (baselineMs - this.#baselineMs) / (this.#baselineMs === 0 ? 1 : 32);
    if (phase.name === 'watch') this.#observe(now, load, completion, phase.trialAt);
    else this.#window.add(latencyMs, baselineMs, succeeded);
    if (phase.name === 'drain' || phase.name === 'trial') this.#watch.window.add(latencyMs, baselineMs, succeeded);
    this.review(now, load);
  }

  /** Call on a timer too, since an overloaded resource may complete nothing. */
  review(now: number, load: Load): void {
    const { phase } = this;
    if (phase.name === 'watch') {
      if (now >= phase.trialAt) this.#beginTrial(now, load, false);
      return;
    }
    if (load.waiting > 0) {
      this.#window.binding = true;
      this.#boundAt = now;
    }
    if (!this.#environment.mayLimit || this.#isCalm(now)) this.lift(now, load, false);
    else if (phase.name === 'drain') this.#drain(now, load, phase.surge);
    else if (this.#settling) this.#settle(now, load);
    else if (this.#isMeasured(now, load)) {
      const sample = this.#window.sample(now, load, this.#baselineMs);
      this.stretch = sample.stretch;
      if (phase.name === 'trial') this.#endTrial(now, load, phase, sample);
      else if (phase.name === 'probe') this.#endProbe(now, load, phase, sample);
      else this.#hold(now, load, phase, sample);
    }
  }

  /** Goes back to watching. `slower` says that the latency now is the usual one. */
  lift(now: number, load: Load, slower: boolean): void {
    if (slower || isBeyond(1, this.#unloaded, Math.log(LEAST_STEP))) this.#environment.forgetBaselines();
    this.phase = WATCHING;
    this.suspicion = 'none';
    this.limit = Infinity;
    this.stretch = this.#unloaded = 1;
    this.#watch.restart(now, load);
  }

  #observe(now: number, load: Load, completion: Completion, trialAt: number): void {
    const environment = this.#environment;
    const suspicion = (this.suspicion = this.#watch.observe(now, load, completion, environment));
    if (suspicion === 'none') {
      this.phase = WATCHING;
      this.stretch = 1;
      return;
    }
    const { latencyMs, workMs, meanLatencyMs } = this.#watch.window;
    this.stretch = latencyMs / workMs;
    if (suspicion === 'slower') return this.lift(now, load, true);
    if (!environment.mayLimit) return;
    if (suspicion === 'surge') this.#beginTrial(now, load, true);
    else if (suspicion === 'backlog' && trialAt === Infinity) {
      this.phase = { name: 'watch', trialAt: now + untilCommonInstant(environment.wallNow(), meanLatencyMs) };
    }
  }

  /** With no surge to blame, the resource may be merely slower, and a deep cut would delay much for nothing. */
  #beginTrial(now: number, load: Load, surge: boolean): void {
    this.phase = { name: 'drain', surge };
    this.limit = Math.max(surge ? 0 : load.inFlight / STEP, limitFor(this.#watch.sample(now, load).throughput));
    this.#boundAt = now;
    this.#window.restart(now, load, 0);
  }

  #drain(now: number, load: Load, surge: boolean): void {
    const loaded = this.#watch.sample(now, load);
    this.stretch = loaded.stretch;
    if (surge) this.limit = limitFor(loaded.throughput);
    if (load.inFlight > Math.ceil(this.limit)) return;
    this.phase = { name: 'trial', surge, loaded };
    this.#move(now, load, this.limit, loaded.throughput);
  }

  #endTrial(now: number, load: Load, phase: Phase & { name: 'trial' }, cut: Sample): void {
    const verdict = judgeTrial(phase.loaded, cut);
    if (!cut.binding) return this.lift(now, load, verdict === 'slower');
    if (verdict === 'saturated') return this.#beginHold(now, load, cut.throughput, true);
    if (verdict === 'unclear') return this.#beginProbe(now, load, 'up', cut, false);
    // In a surge, the queue may be that of replicas that have yet to cut. Latency then goes on moving.
    const { earlier } = phase;
    if (!phase.surge || (earlier && !isBeyond(2, cut.stretch / earlier.stretch, cut.error)))
      return this.lift(now, load, true);
    this.phase = { ...phase, earlier: cut };
    this.#window.restart(now, load, 0);
  }

  /** `verify` says that nothing has shown the baseline to be free of a queue. */
  #beginHold(now: number, load: Load, throughput: number, verify = false): void {
    const next = verify ? this.#nextProbe(now, 'down', this.#watch.established ? VERIFY_AFTER_MS : 0) : undefined;
    this.phase = { name: 'hold', throughput, next };
    this.#controller = createController(this.#environment.controller);
    this.#move(now, load, limitFor(throughput * this.#unloaded), throughput);
  }

  #hold(now: number, load: Load, phase: Phase & { name: 'hold' }, sample: Sample): void {
    const { successes, failures } = this.#window;
    const { next } = phase;
    if (next && now >= next.at && sample.binding) return this.#beginProbe(now, load, next.direction, sample, true);
    const direction = successes > failures ? drift(phase.throughput, sample) : undefined;
    const due = direction && this.#nextProbe(now, direction, 0);
    if (due && due.at < (next?.at ?? Infinity)) this.phase = { ...phase, next: due };
    const pressure = sample.concurrency / limitFor(sample.throughput * this.#unloaded);
    const limit = this.#controller!.next(this.limit, pressure, sample.binding && successes > failures);
    this.#settling = limit * LEAST_STEP < this.limit;
    this.limit = Math.max(1, limit);
    this.#throughput += (sample.throughput - this.#throughput) / 2;
    this.#window.restart(now, load, 0);
  }

  #nextProbe(now: number, direction: Direction, afterMs: number): { direction: Direction; at: number } {
    return { direction, at: now + afterMs + untilCommonInstant(this.#environment.wallNow() + afterMs, this.latencyMs) };
  }

  #beginProbe(now: number, load: Load, direction: Direction, from: Sample, confirmed: boolean): void {
    const limit = direction === 'up' ? STEP * from.concurrency : from.concurrency / STEP;
    if (limit < 1 && this.limit <= 1) return this.#beginHold(now, load, from.throughput);
    this.phase = { name: 'probe', direction, from, confirmed };
    this.#move(now, load, Math.max(1, limit), from.throughput);
  }

  #endProbe(now: number, load: Load, { direction, from }: Phase & { name: 'probe' }, sample: Sample): void {
    const most = Math.max(from.throughput, sample.throughput);
    if (direction === 'up') {
      if (sample.binding && isFlat(from, sample))
        return this.#beginHold(now, load, (from.throughput + sample.throughput) / 2, this.#unloaded === 1);
      // More concurrency bought throughput, so the latency before held no queue.
      this.#unloaded = from.stretch;
      if (sample.binding) this.#beginProbe(now, load, 'up', sample, false);
      else this.lift(now, load, true);
    } else {
      const lower =
        sample.binding && sample.stretch < this.#unloaded && isBeyond(1, sample.stretch / this.#unloaded, sample.error);
      if (lower) this.#unloaded = sample.stretch;
      if (sample.binding && isFlat(sample, from)) this.#beginProbe(now, load, 'down', sample, true);
      else this.#beginHold(now, load, most);
    }
  }

  /** Sets a limit, and measures it once the work from before has left. */
  #move(now: number, load: Load, limit: number, throughput: number): void {
    this.limit = limit;
    this.stretch = Math.max(this.#unloaded, limit / throughput);
    this.#throughput = throughput;
    this.#settling = true;
    this.#settle(now, load);
  }

  #settle(now: number, load: Load): void {
    if (load.inFlight > Math.ceil(this.limit)) return;
    this.#settling = false;
    this.#window.restart(now, load, Math.max(load.inFlight, this.limit));
  }

  /** Instant failures empty the queue too, but show no recovery. */
  #isCalm(now: number): boolean {
    const { successes, failures } = this.#window;
    return now - this.#boundAt > CALM.ms + CALM.latencies * this.latencyMs && failures <= successes;
  }

  /** A measurement ends when it is precise enough, or as soon as its result is beyond doubt. */
  #isMeasured(now: number, load: Load): boolean {
    const window = this.#window;
    const { error, successes } = window;
    const elapsedMs = now - window.startedAt;
    const latencies = elapsedMs / Math.max(this.latencyMs, window.meanLatencyMs);
    if (elapsedMs < LEAST_WINDOW.ms) return false;
    if (
      window.leastStretch(load, this.#baselineMs) >
      STEP * Math.max(this.stretch, window.latencyMs / window.workMs || 0)
    )
      return true;
    if (latencies < LEAST_WINDOW.latencies || successes < LEAST_WINDOW.successes) return false;
    const { phase } = this;
    if (phase.name !== 'hold') {
      const sample = window.sample(now, load, this.#baselineMs);
      const from = phase.name === 'probe' ? phase.from : (phase as Phase & { name: 'trial' }).loaded;
      const up = from.concurrency < sample.concurrency;
      if (error < PRECISION.experiment) return true;
      return (
        error < 2 * PRECISION.experiment &&
        (latencies > EXPERIMENT_LATENCIES || (up ? isDecisive(from, sample) : isDecisive(sample, from)))
      );
    }
    if (error < PRECISION.hold) return true;
    const { concurrency, throughput } = window.sample(now, load, this.#baselineMs);
    return isBeyond(3, concurrency / limitFor(throughput * this.#unloaded), error);
  }
}
