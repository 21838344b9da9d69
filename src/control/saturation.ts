import { type Controller, type ControllerKind, createController } from './controller.ts';
import { type Load, Window } from './window.ts';

/** How far below the knee a probe goes. */
const PROBE_DEPTH = 0.7;
/** Throughput outside this band around its value at the last probe calls for another. */
const DRIFT_BAND = 1.35;
const MOST_FOLLOW_UPS = 4;
const LEAST_WINDOW_MS = 20;
const CALM_MS = 2000;

export interface Suspected {
  readonly sudden: boolean;
  /** Whether `usualMs` comes from a healthy past. */
  readonly known: boolean;
  readonly throughput: number;
  readonly usualMs: number;
}

type Phase = 'awaiting' | 'trial' | 'hold' | 'probe' | 'released';

/** The queue to keep at the resource: enough to cover chance gaps, and the same for replicas of one size. */
function slack(knee: number): number {
  return 0.15 * knee + 0.6 * Math.sqrt(knee) + 0.5;
}

/** The next instant at which every replica that sees this latency probes, so that together they move the total. */
function untilCommonInstant(wallNow: number, latencyMs: number): number {
  const periodMs = 1000 * 2 ** Math.max(0, Math.ceil(Math.log2(latencyMs / 100)));
  return periodMs - (wallNow % periodMs);
}

/**
 * Finds and holds the limit for a resource that is suspected of saturation.
 *
 * A trial cuts concurrency to what the present throughput should need. If latency stays up, the resource is
 * merely slower, and is released. Otherwise the controller holds a small queue at the resource. The unloaded
 * latency is learned only by probes below the knee, never from loaded samples, so it cannot creep.
 *
 * Throughput here is successes weighed by their usual latency, per millisecond: the concurrency that they
 * would need if nothing queued.
 */
export class Saturation {
  limit = Infinity;
  /** Whether more concurrency is known not to help. Until then, the excess waits and is not refused. */
  confirmed = false;
  phase: Phase = 'awaiting';
  /** Unloaded latency over usual latency. */
  scale = 1;

  #kind: ControllerKind;
  #controller: Controller;
  readonly #window = new Window();
  #draining = false;
  #known = false;
  #usualMs = 1;
  #stretch = 1;
  /** The throughput to keep, as of the last trial or probe. */
  #best = 0;
  #throughput = 0;
  /** The stretch before the cut that is being measured. */
  #loadedStretch = 1;
  #cutFrom = 0;
  #probeAt = Infinity;
  #followUps = 0;
  #growths = 0;
  #drifts = 0;
  #boundAt = 0;

  constructor(kind: ControllerKind) {
    this.#kind = kind;
    this.#controller = createController(kind);
  }

  use(kind: ControllerKind): void {
    this.#kind = kind;
    this.#controller = createController(kind);
  }

  /** Starts a trial, now or at the replicas' next common instant. */
  suspect(now: number, wallNow: number, load: Load, { sudden, known, throughput, usualMs }: Suspected): void {
    this.#known ||= known;
    this.#best = this.#throughput = throughput;
    this.#usualMs = usualMs;
    if (sudden || this.phase !== 'awaiting') this.#beginTrial(now, load);
    else if (this.#probeAt === Infinity) {
      this.#probeAt = now + untilCommonInstant(wallNow, (usualMs * load.inFlight) / throughput);
      this.#window.restart(now, load, 0);
    }
  }

  record(latencyMs: number, usualMs: number, succeeded: boolean): void {
    this.#window.add(latencyMs, usualMs, succeeded);
    if (succeeded) this.#usualMs += (usualMs - this.#usualMs) / 16;
  }

  /** Whether the work that piled up before the trial is still running. */
  get drainingBacklog(): boolean {
    return this.phase === 'awaiting' || (this.phase === 'trial' && this.#draining);
  }

  /** Call after each completion, and on a timer. */
  review(now: number, wallNow: number, load: Load): void {
    if (load.queued > 0) {
      this.#window.binding = true;
      this.#boundAt = now;
    }
    if (this.phase === 'awaiting') {
      if (now < this.#probeAt) return;
      this.#best = this.#blendedThroughput(now);
      this.#beginTrial(now, load);
    } else if (now - this.#boundAt > CALM_MS + 10 * this.#expectedMs) {
      // Instant failures empty the queue too, but show no recovery.
      if (this.#window.failures <= this.#window.successes) this.#release();
      else this.#window.restart(now, load, 0);
      this.#boundAt = now;
    } else if (this.#draining) this.#drain(now, load);
    else if (this.phase === 'hold' && now >= this.#probeAt && this.#window.binding) this.#beginProbe(now, load);
    else if (this.#isMeasured(now, load)) {
      const stretch = this.#window.stretch(load, this.#usualMs);
      const concurrency = this.#window.concurrency(now, load);
      if (this.phase === 'hold') this.#hold(now, wallNow, load, stretch, concurrency);
      else if (this.phase === 'trial') this.#endTrial(now, wallNow, load, stretch, concurrency / stretch);
      else this.#endProbe(now, wallNow, load, stretch, concurrency / stretch);
    }
  }

  get #expectedMs(): number {
    return this.#usualMs * this.#stretch;
  }

  #holdingLimit(): number {
    const knee = this.#best * this.scale;
    return knee + slack(knee);
  }

  /** With no past to go by, the knee may be far lower than it seems. */
  #trialLimit(): number {
    const limit = this.#holdingLimit();
    return this.#known ? limit : Math.min(limit, Math.max(8, limit / 4));
  }

  /** The first estimate rests on a handful of completions, so later ones soon outweigh it. */
  #blendedThroughput(now: number): number {
    const priorMs = (4 * this.#usualMs) / this.#throughput;
    return (this.#throughput * priorMs + this.#window.workMs) / (priorMs + now - this.#window.startedAt);
  }

  #beginTrial(now: number, load: Load): void {
    this.phase = 'trial';
    this.#cutFrom = load.inFlight;
    this.#stretch = load.inFlight / this.#best;
    this.#boundAt = now;
    this.#cut(now, load, this.#trialLimit());
  }

  #beginProbe(now: number, load: Load): void {
    this.phase = 'probe';
    this.#loadedStretch = this.#stretch;
    const knee = this.#throughput * Math.min(this.scale, this.#stretch);
    this.#cut(now, load, Math.max(1, Math.floor(PROBE_DEPTH * knee)));
  }

  /** Throughput survived the last cut, so the knee is lower still. */
  #descend(now: number, load: Load, stretch: number): void {
    this.phase = 'probe';
    this.scale = this.#stretch = stretch;
    this.#cut(now, load, Math.max(1, Math.floor(this.limit / 2)));
  }

  #cut(now: number, load: Load, limit: number): void {
    this.limit = limit;
    this.#draining = true;
    this.#window.restart(now, load, 0);
  }

  #drain(now: number, load: Load): void {
    if (this.phase === 'trial') {
      this.#best = this.#blendedThroughput(now);
      this.limit = this.#trialLimit();
    }
    if (load.inFlight > Math.ceil(this.limit)) return;
    if (this.phase === 'trial') {
      const implied = this.#cutFrom / this.#best;
      const seen = this.#window.successes > 0 ? this.#window.stretch(load, this.#usualMs) : implied;
      this.#loadedStretch = Math.min(implied, seen);
    }
    this.#draining = false;
    this.#stretch = this.limit / this.#best;
    this.#window.restart(now, load, load.inFlight);
  }

  /** A window ends when it is precise enough, or as soon as its result is beyond doubt. */
  #isMeasured(now: number, load: Load): boolean {
    const window = this.#window;
    const elapsedMs = now - window.startedAt;
    if (elapsedMs < Math.max(LEAST_WINDOW_MS, 2 * this.#expectedMs)) return false;
    const overdueAt = this.phase === 'trial' ? 0.9 * this.#loadedStretch : 2 * this.#stretch;
    if (window.leastStretch(load, this.#usualMs) > Math.max(overdueAt, 1.5 * this.#stretch)) return true;
    if (window.successes < 8 || elapsedMs < 2 * window.meanLatencyMs) return false;
    if (window.error < 0.05 || window.successes >= 600) return true;

    const stretch = window.stretch(load, this.#usualMs);
    if (this.phase === 'probe') {
      const kept = window.concurrency(now, load) / stretch / this.#throughput;
      return window.error < 0.07 || kept * Math.exp(-2 * window.error) > 0.75;
    }
    const ratio =
      this.phase === 'trial'
        ? stretch / (0.8 * this.#loadedStretch)
        : this.#pressure(window.concurrency(now, load), stretch);
    return Math.abs(Math.log(ratio)) > 3 * window.error;
  }

  #pressure(concurrency: number, stretch: number): number {
    return concurrency / ((concurrency / stretch) * this.scale + slack(this.#best * this.scale));
  }

  #endTrial(now: number, wallNow: number, load: Load, stretch: number, throughput: number): void {
    const lostThroughput = this.#window.binding && throughput < 0.85 * this.#best;
    if (lostThroughput) this.scale = stretch;
    if (lostThroughput && stretch > 0.8 * this.#loadedStretch) return this.#release();
    this.confirmed ||= this.#window.binding && stretch < 0.7 * this.#loadedStretch && (!lostThroughput || !this.#known);
    this.#followUps = MOST_FOLLOW_UPS;
    this.#throughput = this.#best;
    if (!this.#known && !lostThroughput && this.#window.binding) return this.#descend(now, load, stretch);
    this.#beginHold(now, wallNow, load, throughput);
  }

  #endProbe(now: number, wallNow: number, load: Load, stretch: number, throughput: number): void {
    const belowKnee = throughput < 0.85 * this.#throughput || this.limit <= 1;
    this.#throughput = Math.max(this.#throughput, throughput);
    if (!belowKnee) return this.#descend(now, load, stretch);
    // With throughput intact, a higher reading is other replicas' queue, and adopting it would ratchet.
    const scale = this.#throughput < 0.85 * this.#best ? stretch : Math.min(stretch, 1.1 * this.scale);
    const agreed =
      Math.abs(Math.log(scale / this.scale)) < 0.15 && Math.abs(Math.log(this.#throughput / this.#best)) < 0.15;
    if (stretch > 0.95 * this.#loadedStretch) this.confirmed = false;
    this.#followUps = agreed ? Math.min(this.#followUps - 1, 1) : this.#followUps - 1;
    this.scale = scale;
    this.#best = Math.max(this.#throughput, Math.min(this.#best, this.#cutFrom / scale));
    this.#beginHold(now, wallNow, load, this.#throughput);
  }

  #beginHold(now: number, wallNow: number, load: Load, throughput: number): void {
    this.phase = 'hold';
    this.#known = true;
    this.#controller = createController(this.#kind);
    this.limit = this.#cutFrom = this.#holdingLimit();
    this.#throughput = throughput;
    this.#stretch = this.limit / this.#best;
    this.#growths = this.#drifts = 0;
    this.#probeAt = this.#followUps > 0 ? now + untilCommonInstant(wallNow, this.#expectedMs) : Infinity;
    this.#window.restart(now, load, load.inFlight);
  }

  #hold(now: number, wallNow: number, load: Load, stretch: number, concurrency: number): void {
    const { binding, successes, failures } = this.#window;
    const knee = this.#best * this.scale;
    const queuedAtResource = concurrency * (1 - this.scale / stretch);
    const mayRise = binding && successes > failures;
    this.#stretch = stretch;
    this.#throughput = concurrency / stretch;

    if (mayRise && queuedAtResource < 0.25 * slack(knee)) {
      // Nothing queues at the resource, so the limit is far too low, and small steps would refuse work for long.
      this.limit *= Math.min(2, 1 + 0.1 * 2 ** this.#growths++);
      if (this.#growths > 2) this.confirmed = false;
      this.#best = Math.max(this.#best, this.#throughput);
      this.#followUps = Math.max(this.#followUps, this.#growths > 2 ? 1 : 0);
    } else {
      this.#growths = 0;
      this.limit = Math.max(1, this.#controller.next(this.limit, this.#pressure(concurrency, stretch), mayRise));
      this.confirmed ||= binding;
    }

    const drifted = binding && Math.abs(Math.log(this.#throughput / this.#best)) > Math.log(DRIFT_BAND);
    this.#drifts = drifted ? this.#drifts + 1 : 0;
    if (this.#drifts >= 2) this.#followUps = Math.max(this.#followUps, 2);
    if (this.#growths > 0) this.#probeAt = Infinity;
    else if (this.#followUps > 0 && this.#probeAt === Infinity) {
      this.#probeAt = now + untilCommonInstant(wallNow, this.#usualMs * this.scale);
    }
    this.#window.restart(now, load, 0);
  }

  #release(): void {
    this.phase = 'released';
    this.limit = Infinity;
    this.confirmed = false;
  }
}
