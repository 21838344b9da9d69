import { P } from '../../base/p.ts';
import { type Controller, type ControllerKind, createController } from '../controller.ts';
import type { Baseline } from './baseline.ts';
import { untilCommonInstant } from './common-instant.ts';
import { compare, hasDrifted, isBeyond, LEAST_STEP, limitFor, type Sample } from './verdicts.ts';
import { type Completion, type Conditions, type Suspicion, Watch } from './watch.ts';
import { type Load, SampleWindow } from './window.ts';

/** Why a resource is being probed. `verify` means that it is known to be saturated, and only its knee is in doubt. */
type Cause = 'surge' | 'cold' | 'backlog' | 'drift' | 'verify';

/** docs/control.md draws these. */
export type Phase =
  /** No limit. A probe may be due. */
  | { readonly name: 'watch'; readonly probeAt: number }
  /** Measures a limit that is thought to be too high. `low` is the measurement before, if the limit has been raised. */
  | { readonly name: 'high'; readonly cause: Cause; readonly low?: Sample }
  /** Measures a lower limit, to learn whether throughput follows. */
  | { readonly name: 'low'; readonly cause: Cause; readonly high: Sample; readonly earlier?: Sample }
  /** The controller keeps the limit just above the knee, at which the resource gave `throughput`. */
  | { readonly name: 'hold'; readonly throughput: number; readonly probeAt: number; readonly cause: Cause };

type Named<Name> = Extract<Phase, { name: Name }>;

export interface Environment extends Conditions {
  readonly controller: ControllerKind;
  /** False in shadow mode, where no limit may be set. */
  readonly mayLimit: boolean;
  wallNow(): number;
  /** The usual latency has changed, and must be learned again. */
  forgetBaselines(): void;
}

const WATCHING: Phase = { name: 'watch', probeAt: Infinity };
/** A probe halves or doubles the concurrency. A smaller step would take far longer to measure. */
const STEP = 2;
/** The relative errors at which a measurement ends. */
const PRECISION = { probe: P.ep, hold: 0.04 };
/** Work waits on a mere suspicion, so after this many latencies a probe makes do with twice the error. */
const PROBE_LATENCIES = 4;
const LEAST_WINDOW = { ms: 20, successes: 6 };
/** A baseline from a healthy past is checked only if the overload lasts, since a probe costs throughput. */
const VERIFY_AFTER_MS = 15_000;
/** The limit is lifted once it has held nothing back for this long. */
const CALM = { ms: 2000, latencies: 10 };
/** It is lifted too if nothing has ended for this long. */
const STALL = { ms: 500, latencies: 5 };

/**
 * Finds and holds the concurrency limit of a resource whose capacity is unknown. Latency only raises the suspicion.
 * The proof is that a lower limit keeps the throughput of a higher one, measured in that order, so that a resource
 * that is steadily slowing down cannot pass for a saturated one.
 */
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
  /** The stretch with no queue. Only probes move it, so it cannot creep. */
  #unloaded = 1;
  #baselineMs = 0;
  /** Whether the baselines came from a healthy past when the limit was set. */
  #established = false;
  #completedAt = 0;
  /** True until work from before a cut has left. */
  #settling = false;
  #boundAt = 0;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** Whether more concurrency is known not to help. Until then, the excess waits and is not refused. */
  get confirmed(): boolean {
    const { phase } = this;
    return phase.name === 'hold' || (phase.name === 'low' && (phase.cause === 'verify' || phase.cause === 'drift'));
  }

  /** Whether nothing so far speaks for the limit but a rise in latency. */
  get doubtful(): boolean {
    const { phase } = this;
    if (phase.name === 'watch' || this.confirmed) return false;
    if (phase.name === 'low' && this.#window.successes >= LEAST_WINDOW.successes && !this.#settling) {
      return (LEAST_STEP * this.#window.latencyMs) / this.#window.workMs > phase.high.stretch;
    }
    return phase.cause === 'backlog' || !this.#watch.flat;
  }

  /** Whether latencies are free of queueing, as far as is known. */
  get healthy(): boolean {
    return this.phase === WATCHING && this.suspicion === 'none';
  }

  get latencyMs(): number {
    return this.#baselineMs * this.stretch;
  }

  get unloadedMs(): number {
    return this.#baselineMs * this.#unloaded;
  }

  /** A baseline that began with the quickest few must go on learning, or all that follows would look slow. */
  mayTeach(baseline: Baseline): boolean {
    if (this.healthy || baseline.samples === 0) return true;
    return this.limit === Infinity && !baseline.established && !this.#watch.established && !this.#watch.flat;
  }

  /** So much work that was already in flight has come to count as the resource's, or has ceased to. */
  adopt(now: number, load: Load, count: number): void {
    this.#watch.adopt(count);
    if (this.phase.name === 'high' && Math.abs(count) > this.limit / 4) this.#move(now, load, this.limit);
  }

  record(now: number, load: Load, completion: Completion): void {
    const { phase } = this;
    const { latencyMs, baselineMs, succeeded } = completion;
    this.#baselineMs += (baselineMs - this.#baselineMs) / (this.#baselineMs === 0 ? 1 : 32);
    if (succeeded) this.#completedAt = now;
    if (phase.name === 'watch') this.#observe(now, load, completion, phase);
    else this.#window.add(latencyMs, baselineMs, succeeded);
    if (phase.name === 'high') this.#watch.add(now, load, completion);
    this.review(now, load);
  }

  /** Call on a timer too, since an overloaded resource may complete nothing. */
  review(now: number, load: Load): void {
    const { phase } = this;
    if (phase.name === 'watch') {
      if (now >= phase.probeAt) this.#suspect(now, load, 'backlog');
      return;
    }
    if (load.waiting > 0) {
      this.#window.binding = true;
      this.#boundAt = now;
    }
    if (!this.#environment.mayLimit || this.#isCalm(now) || this.#isStalled(now, load)) return this.lift(now, load, false);
    if (phase.name === 'high' && !phase.low && this.#reviewBacklog(now, load, phase)) return;
    if (this.#settling) return this.#settle(now, load);
    if (!this.#isMeasured(now, load)) return;
    const sample = this.#window.sample(now, load, this.#unloaded);
    this.stretch = sample.stretch;
    if (phase.name === 'high') this.#endHigh(now, load, phase, sample);
    else if (phase.name === 'low') this.#endLow(now, load, phase, sample);
    else this.#hold(now, load, phase, sample);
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

  #observe(now: number, load: Load, completion: Completion, { probeAt }: Named<'watch'>): void {
    const environment = this.#environment;
    const suspicion = (this.suspicion = this.#watch.observe(now, load, completion, environment));
    if (suspicion === 'none') {
      this.phase = WATCHING;
      this.stretch = 1;
      return;
    }
    const { latencyMs, workMs } = this.#watch.window;
    this.stretch = latencyMs / workMs;
    if (suspicion === 'slower') return this.lift(now, load, true);
    if (!environment.mayLimit) return;
    if (suspicion === 'surge' || suspicion === 'cold') this.#suspect(now, load, suspicion);
    else if (suspicion === 'backlog' && probeAt === Infinity) this.phase = { name: 'watch', probeAt: this.#nextInstant(now, 0) };
  }

  /** With no surge to blame, the resource may be merely slower, so it first gets room to catch up. */
  #suspect(now: number, load: Load, cause: Cause): void {
    this.phase = { name: 'high', cause };
    this.#boundAt = now;
    this.#established = this.#watch.established;
    const knee = this.#watch.sample(now, load).throughput;
    this.#move(now, load, Math.min(load.size, cause === 'backlog' ? STEP * load.inFlight : P.hi * limitFor(knee)));
  }

  /** While the backlog of a surge runs off, the limit follows its throughput. A long one is measurement enough. */
  #reviewBacklog(now: number, load: Load, { cause }: Named<'high'>): boolean {
    if (cause === 'backlog') return false;
    const sample = this.#watch.sample(now, load);
    this.limit = P.hi * limitFor(sample.throughput);
    if (!P.whole || sample.error > P.ep || load.waiting === 0 || sample.concurrency * P.fill < this.limit || now - this.#watch.window.startedAt < P.lat * this.#watch.window.weightedLatencyMs) return false;
    this.#beginLow(now, load, cause, sample);
    return true;
  }

  #endHigh(now: number, load: Load, { cause, low }: Named<'high'>, high: Sample): void {
    if (!high.binding) return this.lift(now, load, false);
    if (high.concurrency * P.fill < Math.min(this.limit, load.size)) return this.#window.restart(now, load);
    if (low && compare(low, high).gain !== 'nothing') this.#raise(now, load, cause, low, high);
    else this.#beginLow(now, load, cause, high);
  }

  #beginLow(now: number, load: Load, cause: Cause, high: Sample, step = STEP): void {
    if (high.concurrency < LEAST_STEP) return this.#beginHold(now, load, high.throughput, Infinity);
    let limit = high.concurrency / step;
    // A sound baseline says where the knee is. One that was learned behind a queue puts it far too high.
    const expected = limitFor(high.throughput * this.#unloaded);
    if (cause === 'surge') limit = Math.min(limit, expected);
    else if (cause === 'cold') limit = Math.min(limit, limitFor((high.throughput * this.#unloaded) / P.cold));
    this.phase = { name: 'low', cause, high };
    this.#move(now, load, limit);
  }

  #endLow(now: number, load: Load, { cause, high, earlier }: Named<'low'>, low: Sample): void {
    const { gain } = compare(low, high);
    if (!low.binding) return this.#beginHold(now, load, high.throughput, VERIFY_AFTER_MS);
    if (gain === 'nothing') {
      const unsound = cause === 'verify' || this.#unloaded > 1 || !this.#established || low.stretch * (1 + low.error) < this.#unloaded;
      this.#unloaded = Math.min(this.#unloaded, low.stretch);
      if (unsound) this.#beginLow(now, load, 'verify', { ...low, throughput: high.throughput }, cause === 'verify' ? STEP ** 2 : STEP);
      else this.#beginHold(now, load, high.throughput, VERIFY_AFTER_MS);
    } else if (cause === 'verify') {
      // A higher reading is the queue of other replicas. To adopt it would ratchet theirs up too.
      if (low.stretch < this.#unloaded || !this.#established) this.#unloaded = low.stretch;
      this.#beginHold(now, load, high.throughput, Infinity);
    } else if (gain !== 'some' && cause === 'surge' && (!earlier || isBeyond(2, low.stretch / earlier.stretch, low.error))) {
      // Other replicas, or routes that are not yet held, are still adding to the queue.
      this.phase = { name: 'low', cause, high, earlier: low };
      this.#window.restart(now, load);
    } else {
      const expected = limitFor(high.throughput * low.stretch);
      if (expected * LEAST_STEP > high.concurrency || expected < LEAST_STEP * low.concurrency) return this.#raise(now, load, cause, low, high);
      // The cut went far below the knee, and shows where that is.
      this.#unloaded = low.stretch;
      this.#move(now, load, expected);
    }
  }

  /** More concurrency bought throughput, so the latency at `low` held no queue. */
  #raise(now: number, load: Load, cause: Cause, low: Sample, high: Sample): void {
    const slower = compare(low, high).gain !== 'some' && low.stretch > LEAST_STEP;
    if ((slower && cause !== 'drift') || high.concurrency * LEAST_STEP > load.size) return this.lift(now, load, true);
    this.#unloaded = low.stretch;
    this.phase = { name: 'high', cause: cause === 'drift' ? 'backlog' : cause, low: high };
    this.#move(now, load, STEP * high.concurrency);
  }

  #beginHold(now: number, load: Load, throughput: number, verifyAfterMs: number): void {
    this.phase = { name: 'hold', throughput, probeAt: this.#nextInstant(now, verifyAfterMs), cause: 'verify' };
    this.#controller = createController(this.#environment.controller);
    this.#move(now, load, limitFor(throughput * this.#unloaded));
  }

  #hold(now: number, load: Load, phase: Named<'hold'>, sample: Sample): void {
    const { successes, failures } = this.#window;
    const working = sample.binding && successes > failures;
    if (working && now >= phase.probeAt && sample.error < 3 * PRECISION.probe) return this.#beginLow(now, load, phase.cause, sample);
    if (working && phase.cause === 'verify' && hasDrifted(phase.throughput, sample)) {
      if (sample.throughput < phase.throughput) this.phase = { ...phase, cause: 'drift', probeAt: this.#nextInstant(now, 0) };
      else this.phase = { ...phase, throughput: sample.throughput, probeAt: Math.min(phase.probeAt, this.#nextInstant(now, VERIFY_AFTER_MS)) };
    }
    // Following a fall in throughput further would starve a resource that is merely slower. A probe decides that.
    const knee = Math.max(sample.throughput, phase.throughput / LEAST_STEP) * this.#unloaded;
    this.limit = Math.max(1, this.#controller!.next(this.limit, sample.concurrency / limitFor(knee), working));
    this.#window.restart(now, load);
  }

  #nextInstant(now: number, afterMs: number): number {
    if (afterMs === Infinity) return afterMs;
    return now + afterMs + untilCommonInstant(this.#environment.wallNow() + afterMs, this.latencyMs);
  }

  /** Sets a limit, and measures it once no more than that is in flight. */
  #move(now: number, load: Load, limit: number): void {
    this.limit = Math.max(1, limit);
    this.#settling = true;
    this.#settle(now, load);
  }

  #settle(now: number, load: Load): void {
    if (load.inFlight > Math.ceil(this.limit)) return;
    this.#settling = false;
    this.#window.restart(now, load);
  }

  /** The work that holds the slots may be waiting for work that waits for them, as when a service calls itself. */
  #isStalled(now: number, load: Load): boolean {
    return load.waiting > 0 && !this.confirmed && now - this.#completedAt > Math.max(STALL.ms, STALL.latencies * this.latencyMs);
  }

  /** Instant failures empty the queue too, but show no recovery. */
  #isCalm(now: number): boolean {
    const { successes, failures } = this.#window;
    return now - this.#boundAt > CALM.ms + CALM.latencies * this.latencyMs && failures <= successes;
  }

  /** A measurement ends when it is precise enough, or as soon as its result is beyond doubt. */
  #isMeasured(now: number, load: Load): boolean {
    const { phase } = this;
    const window = this.#window;
    const { successes } = window;
    const elapsedMs = now - window.startedAt;
    const latencies = elapsedMs / window.weightedLatencyMs;
    if (elapsedMs < LEAST_WINDOW.ms || successes < LEAST_WINDOW.successes || latencies < P.lat) return false;
    const sample = window.sample(now, load, this.#unloaded);
    const { error } = sample;
    if (phase.name === 'hold') {
      return error < PRECISION.hold || isBeyond(3, sample.concurrency / limitFor(sample.throughput * this.#unloaded), error);
    }
    if (error < PRECISION.probe) return true;
    if (latencies > PROBE_LATENCIES * Math.max(1, (error / (2 * PRECISION.probe)) ** 2)) return true;
    if (error > 3 * PRECISION.probe) return false;
    if (phase.name === 'low') return compare(sample, phase.high).sure;
    return phase.name === 'high' && phase.low !== undefined && compare(phase.low, sample).sure;
  }
}
