import { type Controller, type ControllerKind, createController } from '../controller.ts';
import type { Baseline } from './baseline.ts';
import { untilCommonInstant } from './common-instant.ts';
import {
  afterHold,
  afterLower,
  afterRaise,
  afterSearch,
  drainLimit,
  heldOn,
  hold,
  isPromising,
  type Named,
  type Phase,
  type Step,
  verify,
} from './phases.ts';
import { ALIKE, compare, isBeyond, pressureOf, type Sample } from './verdicts.ts';
import { type Completion, type Conditions, type Suspicion, Watch } from './watch.ts';
import { type Load, SampleWindow } from './window.ts';

export interface Environment extends Conditions {
  readonly controller: ControllerKind;
  /** False in shadow mode, where no limit may be set. */
  readonly mayLimit: boolean;
  wallNow(): number;
  /** The usual latency has changed, and must be learned again. */
  forgetBaselines(): void;
}

const WATCHING: Phase = { name: 'watch' };
/** A shorter measurement would mostly show the limit before it. Nothing waits on a hold, so that takes twice as long. */
const LEAST_WINDOW = { ms: 20, successes: 6, latencies: 1.5 };
/** The relative errors at which a measurement ends. Work waits on a search, and a verified limit need hardly move. */
const PRECISION = { search: 0.12, probe: 0.06, hold: 0.04, verified: 0.018 };
/** A probe that has had this much ends whatever its error, since the safe next step is known. */
const LONGEST_PROBE = { ms: 700, successes: 12 };
/** In standard errors. It is tested at every completion, so a lower bound would often be passed by chance. */
const PLAINLY = 4.5;
/** How long work may wait for a limit that is not yet proven: time for a search and a probe, and less than clients give. */
const PATIENCE = { ms: 2000, latencies: 6 };
/** A knee is checked only if the overload lasts, since that costs throughput. */
const VERIFY_AFTER_MS = 15_000;
/** The limit is lifted once it has held nothing back for this long. */
const CALM = { ms: 2000, latencies: 10 };
/** A saturated resource keeps up its pace. One that misses so many completions, for longer than a pause, has not. */
const STALL = { completions: 24, ms: 250 };
/** After a false alarm, the next needs more in flight. That fades by half in this time. */
const FALSE_ALARM_HALF_LIFE_MS = 60_000;
/** A baseline with fewer samples goes on learning under a limit. */
const YOUNG_SAMPLES = 3;

/**
 * Finds and holds the concurrency limit of a resource whose capacity is unknown. A limit is set early, on suspicion,
 * but at first it only delays. The excess is shed once it is proven that more concurrency buys only latency.
 */
export class Saturation {
  phase: Phase = WATCHING;
  limit = Infinity;
  /** What the watch last found. */
  suspicion: Suspicion = 'none';
  /** Latency over baseline, as last measured. */
  stretch = 1;
  /** The mean baseline of recent work. */
  baselineMs = 0;

  readonly #environment: Environment;
  readonly #watch = new Watch();
  readonly #window = new SampleWindow();
  #controller: Controller | undefined = undefined;
  /** Completions per millisecond when the limit was set. */
  #alarmPerMs = 0;
  /** Whether the evidence so far leans toward saturation. */
  #promising = false;
  /** When the limit last moved, until the work from before then has left. */
  #movedAt: number | undefined = undefined;
  /** The latest start of any work that has ended. */
  #lastStartAt = 0;
  #succeededAt = 0;
  #boundAt = 0;
  #verifyAt = Infinity;
  /** The factor of the last rise, in a run of rises that left the resource idle. */
  #rise = 1;
  #falseAlarm = { at: 0, inFlight: 0 };

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** Whether more concurrency is known not to help. */
  get proven(): boolean {
    const { phase } = this;
    return phase.name === 'hold' || phase.name === 'calibrate' || (phase.name === 'lower' && phase.proven);
  }

  /** Until the limit is proven, work is refused after this wait. If the limit is in doubt, it is lifted instead. */
  get refuseAfterMs(): number {
    return this.#promising && !this.proven ? this.patienceMs : Infinity;
  }

  get patienceMs(): number {
    return Math.max(PATIENCE.ms, PATIENCE.latencies * this.baselineMs);
  }

  /** Whether latencies are free of queueing, as far as is known. */
  get healthy(): boolean {
    return this.phase === WATCHING && this.suspicion === 'none';
  }

  /** Whether a latency can be judged by its baseline. While those are in doubt, a probe moves it either way. */
  get comparable(): boolean {
    const { phase } = this;
    if (phase.name === 'lower' || phase.name === 'calibrate') return false;
    return (phase.name !== 'search' && phase.name !== 'raise') || phase.alarm.established;
  }

  get latencyMs(): number {
    return this.baselineMs * this.stretch;
  }

  /** The part of that which may be a queue. */
  get queueMs(): number {
    return this.latencyMs - this.baselineMs;
  }

  /** Lets a baseline learn from a success, less any queue in it. `queued` is false if it may have met none. */
  teach(baseline: Baseline, now: number, latencyMs: number, queued = true): void {
    const watch = this.#watch;
    const { name } = this.phase;
    // A baseline that began with the quickest few must go on learning, or all that follows would look slow.
    const warming = name === 'watch' && !baseline.established && !watch.established && !watch.flat;
    if (this.healthy || warming || name === 'calibrate') baseline.learn(now, latencyMs);
    else if (baseline.samples < YOUNG_SAMPLES) {
      baseline.learn(now, queued && name !== 'watch' ? latencyMs / Math.max(1, this.stretch) : latencyMs);
    }
  }

  /** So much work that was already in flight has come to count as the resource's, or has ceased to. */
  adopt(now: number, load: Load, count: number): void {
    this.#watch.adopt(now, load, count);
    this.#window.adopt(count);
  }

  record(now: number, load: Load, completion: Completion): void {
    const { name } = this.phase;
    const { latencyMs, baselineMs, succeeded } = completion;
    this.baselineMs += (baselineMs - this.baselineMs) / (this.baselineMs === 0 ? 1 : 32);
    if (succeeded) this.#succeededAt = now;
    this.#lastStartAt = Math.max(this.#lastStartAt, now - latencyMs);
    if (name === 'watch') this.#observe(now, load, completion);
    else this.#window.add(now, latencyMs, baselineMs, succeeded);
    if (name === 'drain') this.#watch.add(now, load, completion);
    this.review(now, load);
  }

  /** Call on a timer too, since an overloaded resource may complete nothing. */
  review(now: number, load: Load): void {
    const { phase } = this;
    if (phase.name === 'watch') return;
    if (load.waiting > 0) {
      this.#window.binding = true;
      this.#boundAt = now;
    }
    if (!this.#environment.mayLimit || this.#isCalm(now) || this.#isHarmful(now, load)) this.#take('lift', now, load);
    else if (phase.name === 'drain') this.#take(this.#drain(phase, now, load), now, load);
    else if (this.#movedAt !== undefined) this.#settle(this.#movedAt, now, load);
    else this.#take(this.#measure(phase, now, load), now, load);
  }

  /** Goes back to watching, with nothing seen so far. */
  restart(now: number, load: Load): void {
    this.phase = WATCHING;
    this.suspicion = 'none';
    this.limit = Infinity;
    this.stretch = 1;
    this.#promising = false;
    this.#watch.restart(now, load);
  }

  #observe(now: number, load: Load, completion: Completion): void {
    const { window } = this.#watch;
    const cause = (this.suspicion = this.#watch.observe(now, load, completion, this.#environment));
    this.stretch = cause === 'none' ? 1 : window.stretch;
    if (cause === 'slower') return this.#take('slower', now, load);
    if (cause === 'none' || cause === 'raised' || !this.#environment.mayLimit) return;
    const { at, inFlight } = this.#falseAlarm;
    if (load.inFlight + load.waiting < inFlight * 0.5 ** ((now - at) / FALSE_ALARM_HALF_LIFE_MS)) return;
    this.phase = { name: 'drain', alarm: { cause, peak: load.inFlight, established: this.#watch.established } };
    this.#alarmPerMs = window.successes / (now - window.startedAt);
    this.#boundAt = now;
    this.#window.restart(now, load);
  }

  #drain({ alarm }: Named<'drain'>, now: number, load: Load): Step {
    const watch = this.#watch;
    const { successes, slow, usual, stretch, startedAt } = this.#window;
    const whole = watch.window.sample(now, load);
    const due = this.#dueIn(now - startedAt);
    const limit = (this.limit = drainLimit(alarm, whole));
    this.#promising =
      (alarm.cause === 'cold' ? watch.surelyFlat : alarm.cause === 'surge') && slow > usual && successes > due / 2;
    // Where nothing queues, completions dwindle with what is in flight.
    const dwindled = due > STALL.completions && successes < due / 3 && load.inFlight < alarm.peak / 2;
    if (dwindled || (alarm.cause === 'cold' && watch.flat === false)) return 'lift';
    if (load.inFlight > Math.ceil(limit)) return undefined;
    if (watch.window.isLumpy(alarm.peak)) return 'lift';
    return { phase: { name: 'search', alarm, pile: { whole, stretch, general: slow > 2 * usual } }, limit };
  }

  #measure(phase: Exclude<Phase, { name: 'watch' | 'drain' }>, now: number, load: Load): Step {
    const window = this.#window;
    const holding = phase.name === 'hold';
    const elapsedMs = now - window.startedAt;
    const leastMs = Math.max(LEAST_WINDOW.ms, (holding ? 2 : 1) * LEAST_WINDOW.latencies * window.weightedLatencyMs);
    if (window.successes < LEAST_WINDOW.successes || elapsedMs < leastMs) return undefined;
    const sample = window.sample(now, load);
    if ('alarm' in phase && window.isLumpy(phase.alarm.peak)) this.#promising = false;
    else if (phase.name === 'search') this.#promising = isPromising(phase, sample) ?? this.#promising;
    const late = !holding && elapsedMs > LONGEST_PROBE.ms && window.successes >= LONGEST_PROBE.successes;
    if (!late && !isConclusive(phase, sample)) return undefined;
    this.stretch = sample.stretch;
    switch (phase.name) {
      case 'search':
        return afterSearch(phase, sample, this.limit);
      case 'raise':
        return afterRaise(phase, sample, this.limit, load.size);
      case 'lower':
        return afterLower(phase, sample);
      case 'calibrate':
        return hold(phase.knee, true);
      case 'hold':
        return this.#hold(phase, sample, now, load);
    }
  }

  #hold(phase: Named<'hold'>, sample: Sample, now: number, load: Load): Step {
    const working = sample.binding && this.#window.successes > this.#window.failures;
    const step = now >= this.#verifyAt ? verify(sample) : afterHold(phase, sample);
    if (step && working) return step;
    const pressure = pressureOf(sample);
    const next = this.#controller!.next(this.limit, pressure, working);
    // A controller's small steps would leave the resource idle for long.
    const idle = working && pressure < 1 && isBeyond(PLAINLY, pressure, sample.error);
    this.#rise = idle ? Math.min(2, this.#rise / pressure) : 1;
    this.limit = Math.max(1, next, idle ? this.#rise * this.limit : 0);
    this.phase = heldOn(phase, sample);
    this.#window.restart(now, load);
    return undefined;
  }

  #take(step: Step, now: number, load: Load): void {
    if (step === undefined) return;
    if (step === 'lift' || step === 'slower') return this.#lift(step === 'slower', now, load);
    const { phase, limit } = step;
    const environment = this.#environment;
    if (phase.name === 'calibrate') environment.forgetBaselines();
    if (phase.name === 'hold') {
      const waitMs = VERIFY_AFTER_MS + untilCommonInstant(environment.wallNow() + VERIFY_AFTER_MS, this.latencyMs);
      this.#verifyAt = phase.verified ? Infinity : now + waitMs;
      this.#controller = createController(environment.controller);
    }
    this.phase = phase;
    this.limit = Math.max(1, limit);
    this.#movedAt = now;
  }

  #lift(slower: boolean, now: number, load: Load): void {
    const { phase } = this;
    if (slower) this.#environment.forgetBaselines();
    if ('alarm' in phase && (load.waiting > 0 || phase.name === 'raise')) {
      // What the limit itself held back must not raise the next alarm.
      const inFlight = Math.max(2 * phase.alarm.peak, ALIKE * (load.inFlight + load.waiting), this.limit);
      this.#falseAlarm = { at: now, inFlight: Math.min(load.size, inFlight) };
    }
    this.restart(now, load);
  }

  #settle(movedAt: number, now: number, load: Load): void {
    if (this.#lastStartAt < movedAt || load.inFlight > Math.ceil(this.limit)) return;
    this.#movedAt = undefined;
    this.#window.restart(now, load);
  }

  /** The fewest completions that a saturated resource would give in this time. */
  #dueIn(ms: number): number {
    return ms * Math.min(this.#alarmPerMs, this.#environment.usualPerMs);
  }

  /** What holds the slots may be long polls, or be waiting for work that waits for those slots. */
  #isHarmful(now: number, load: Load): boolean {
    if (this.proven || load.waiting === 0) return false;
    const { patienceMs } = this;
    const silentMs = now - this.#succeededAt;
    const stalled = silentMs > patienceMs || (silentMs > STALL.ms && this.#dueIn(silentMs) > STALL.completions);
    return stalled || (!this.#promising && now - load.oldestAt > patienceMs);
  }

  /** Instant failures empty the queue too, but show no recovery. */
  #isCalm(now: number): boolean {
    const { successes, failures } = this.#window;
    return now - this.#boundAt > CALM.ms + CALM.latencies * this.latencyMs && failures <= successes;
  }
}

/** Whether a measurement is precise enough, or its result beyond doubt. */
function isConclusive(phase: Phase, sample: Sample): boolean {
  const { error } = sample;
  if (phase.name === 'hold') {
    return error < PRECISION[phase.verified ? 'verified' : 'hold'] || isBeyond(PLAINLY, pressureOf(sample), error);
  }
  if (phase.name === 'calibrate') return error < PRECISION.hold;
  if (error < (phase.name === 'search' ? PRECISION.search : PRECISION.probe)) return true;
  if (phase.name === 'lower') return compare(sample, phase.high).sure;
  return phase.name === 'raise' && compare(phase.low, sample).sure;
}
