import { untilCommonInstant } from './common-instant.ts';
import type { ControllerKind } from './controller.ts';
import { Flatness } from './flatness.ts';
import { Hold } from './hold.ts';
import { Knee } from './knee.ts';
import { type Load, Window } from './window.ts';

/** How far below the knee a probe goes. A deep, short probe costs less throughput than a shallow, long one. */
const PROBE_DEPTH = 0.6;
/** A cut that keeps this share of the throughput was above the knee. */
const KEPT = 0.8;
/** Where nothing else points to overload, only so level a throughput shows a queue. A steady slowing keeps less. */
const LEVEL = 0.95;
const LEAST_WINDOW_MS = 20;
const LEAST_GUESS = 8;
const TRIAL_LAPS = 4;

const CALM_MS = 2000;

export interface Suspected {
  readonly sudden: boolean;
  /** Latency rose with demand, so if a cut here does not lower it, other replicas are the likely cause. */
  readonly underDemand: boolean;
  readonly throughput: number;
  readonly usualMs: number;
  /** The relative error of `usualMs`. Infinity if it comes from no healthy past. */
  readonly usualError: number;
}

/**
 * Finds and holds the limit for a resource that is suspected of saturation.
 *
 * A trial cuts concurrency to what the present throughput should need. If latency stays up, the resource is
 * merely slower, and is released. Otherwise the controller holds a small queue at the resource. When throughput
 * drifts, a probe below the knee measures the unloaded latency again.
 */
export class Saturation {
  readonly knee = new Knee();
  limit = Infinity;
  /** Whether more concurrency is known not to help. Until then, the excess waits and is not refused. */
  confirmed = false;
  phase: 'awaiting' | 'trial' | 'hold' | 'probe' | 'released' = 'awaiting';

  #kind: ControllerKind;
  #holding: Hold;
  readonly #window = new Window();
  readonly #flatness = new Flatness();
  #wasFlat = false;
  #guessed = false;
  #draining = false;
  #underDemand = false;
  #usualMs = 1;
  /** Latency over usual latency, and throughput: as last measured, or as expected after a change. */
  #stretch = 1;
  #throughput = 0;
  /** The stretch before the cut that is being measured. */
  #loadedStretch = 1;
  /** The concurrency before it. */
  #cutFrom = 0;
  #experimentAt = Infinity;
  #probesDue = 0;
  #boundAt = 0;
  #abandonedAt = -Infinity;

  constructor(kind: ControllerKind) {
    this.#kind = kind;
    this.#holding = new Hold(kind);
  }

  use(kind: ControllerKind): void {
    this.#kind = kind;
    this.#holding.use(kind);
  }

  /** Whether the work that piled up before the trial is still running. */
  get drainingBacklog(): boolean {
    return this.phase === 'awaiting' || (this.phase === 'trial' && this.#draining);
  }

  /** Starts a trial, now or at the replicas' next common instant. */
  suspect(now: number, wallNow: number, load: Load, suspected: Suspected): void {
    const { throughput, usualMs } = suspected;
    this.knee.throughput = this.#throughput = throughput;
    this.knee.error = Math.min(this.knee.error, suspected.usualError);
    this.#underDemand ||= suspected.underDemand;
    this.#usualMs = usualMs;
    if (suspected.sudden || this.phase !== 'awaiting') this.#beginTrial(now, load);
    else if (this.#experimentAt === Infinity) {
      this.#experimentAt = now + untilCommonInstant(wallNow, (usualMs * load.inFlight) / throughput);
      this.#window.restart(now, load, 0);
    }
  }

  record(now: number, load: Load, latencyMs: number, usualMs: number, succeeded: boolean): void {
    if (this.#draining) this.#flatness.add(now, load.inFlight);
    this.#window.add(latencyMs, usualMs, succeeded);
    if (succeeded) this.#usualMs += (usualMs - this.#usualMs) / 16;
  }

  /** Discards what has been measured, because something else is disturbing the resource. */
  pause(now: number, load: Load): void {
    this.#boundAt = now;
    this.#window.restart(now, load, load.inFlight);
  }

  /** A caller gave up on work that had started. While callers do, nothing counts as merely slower. */
  noteAbandoned(now: number): void {
    this.#abandonedAt = now;
    this.confirmed ||= this.#underDemand;
  }

  /** Call after each completion, and on a timer. */
  review(now: number, wallNow: number, load: Load): void {
    const window = this.#window;
    if (load.queued > 0) {
      window.binding = true;
      this.#boundAt = now;
    }
    if (this.phase === 'awaiting') {
      if (now < this.#experimentAt) return;
      this.knee.throughput = this.#throughput = this.#blendedThroughput(now);
      this.#beginTrial(now, load);
    } else if (now - this.#boundAt > CALM_MS + 10 * this.#expectedMs) {
      // Instant failures empty the queue too, but show no recovery.
      if (window.failures <= window.successes) this.#release();
      else window.restart(now, load, 0);
      this.#boundAt = now;
    } else if (this.#draining) this.#drain(now, load);
    else if (this.phase === 'hold' && now >= this.#experimentAt) this.#beginProbe(now, load);
    else if (this.#isMeasured(now, load)) {
      const stretch = window.stretch(load, this.#usualMs);
      const throughput = window.concurrency(now, load) / stretch;
      if (this.phase === 'hold') this.#hold(now, wallNow, load, stretch, throughput);
      else if (this.phase === 'trial') this.#endTrial(now, load, stretch, throughput);
      else this.#endProbe(now, load, stretch, throughput);
    }
  }

  get #expectedMs(): number {
    return this.#usualMs * this.#stretch;
  }

  /** The first estimate rests on a handful of completions, so later ones soon outweigh it. */
  #blendedThroughput(now: number): number {
    const priorMs = (4 * this.#usualMs) / this.#throughput;
    return (this.#throughput * priorMs + this.#window.workMs) / (priorMs + now - this.#window.startedAt);
  }

  /** With no past to go by, the knee may be far lower than it seems. */
  #trialLimit(): number {
    const limit = this.knee.limitFor(this.knee.throughput);
    return this.knee.error < Infinity ? limit : Math.min(limit, Math.max(LEAST_GUESS, limit / 6));
  }

  #beginTrial(now: number, load: Load): void {
    this.phase = 'trial';
    this.#stretch = this.#loadedStretch = load.inFlight / this.#throughput;
    this.#boundAt = now;
    this.#cutFrom = load.inFlight;
    this.#wasFlat = false;
    this.#flatness.restart(now, load.inFlight);
    this.#cut(now, load, this.#trialLimit());
  }

  #beginProbe(now: number, load: Load): void {
    this.#experimentAt = Infinity;
    if (!this.#window.binding && load.queued === 0) return;
    this.phase = 'probe';
    this.#loadedStretch = this.#stretch;
    const knee = this.#throughput * Math.min(this.knee.scale, this.#stretch);
    this.#cut(now, load, Math.max(1, Math.round(PROBE_DEPTH * knee)));
  }

  /** Throughput survived the last cut, so the knee is lower still. */
  #descend(now: number, load: Load, stretch: number): void {
    this.phase = 'probe';
    this.knee.set(stretch, Infinity);
    this.#stretch = stretch;
    this.#cut(now, load, Math.max(1, Math.floor(this.limit / 2.5)));
  }

  #cut(now: number, load: Load, limit: number): void {
    this.limit = limit;
    this.#draining = true;
    this.#window.restart(now, load, 0);
  }

  #drain(now: number, load: Load): void {
    const window = this.#window;
    if (this.phase === 'trial') {
      // Late in a drain only stragglers are left, and no cache hits: the rate then understates the resource.
      if (load.inFlight > this.#cutFrom / 3) {
        this.knee.throughput = Math.max(this.#blendedThroughput(now), 0.6 * this.#throughput);
      }
      this.limit = this.#trialLimit();
      this.#wasFlat ||= this.#flatness.evidence > 2;
      const surge = this.#underDemand && this.knee.error < Infinity;
      if (!surge && !this.#wasFlat && this.#flatness.evidence < -4) {
        // Completions thinned out in step with the work in flight, so nothing was queueing.
        this.knee.scale = window.concurrency(now, load) / this.#blendedThroughput(now);
        return this.#release();
      }
    }
    if (load.inFlight > Math.ceil(this.limit)) return;
    if (this.phase === 'trial') {
      // By Little's law, since the latencies of what was drained include their wait before the trial.
      const little = window.concurrency(now, load) / this.#blendedThroughput(now);
      if (window.successes > 0) this.#loadedStretch = Math.min(little, window.stretch(load, this.#usualMs));
      this.#throughput = this.knee.throughput;
    }
    this.#draining = false;
    if (this.phase !== 'hold')
      this.#stretch = Math.max(this.limit / this.#throughput, this.knee.error < Infinity ? this.knee.scale : 0);
    window.restart(now, load, load.inFlight);
  }

  /** A window ends when it is precise enough, or as soon as its result is beyond doubt. */
  #isMeasured(now: number, load: Load): boolean {
    const window = this.#window;
    const elapsedMs = now - window.startedAt;
    if (elapsedMs < Math.max(LEAST_WINDOW_MS, 2 * this.#expectedMs)) return false;
    const overdueAt = this.phase === 'hold' ? 2 * this.#stretch : Math.max(this.#loadedStretch, 1.5 * this.#stretch);
    if (this.phase !== 'probe' && window.leastStretch(load, this.#usualMs) > overdueAt) return true;
    if (window.successes < 6) return false;
    // The first to end are the quickest, so if even they are slow, there is no need to wait for the rest.
    if (this.phase === 'trial' && window.stretch(load, this.#usualMs) > this.#loadedStretch * (1 + window.error))
      return true;
    if (elapsedMs < 2 * window.meanLatencyMs) return false;
    const { error } = window;
    if (error < (this.phase === 'hold' ? this.#holding.precision : 0.07) || window.successes >= 600) return true;

    const stretch = window.stretch(load, this.#usualMs);
    const throughput = window.concurrency(now, load) / stretch;
    // A hold looks many times, and a wrong cut refuses work, so that takes more.
    const beyondDoubt = (ratio: number): boolean =>
      Math.abs(Math.log(ratio)) > (this.phase === 'hold' && ratio > 1 ? 4 : 2.7) * error;
    if (this.phase === 'hold') return beyondDoubt((throughput * stretch) / this.knee.limitFor(throughput));
    if (this.phase === 'trial') {
      // Work is waiting on a mere suspicion, so a trial does not go on for long.
      const overtime = elapsedMs > TRIAL_LAPS * window.meanLatencyMs;
      return overtime || (beyondDoubt(stretch / (KEPT * this.#loadedStretch)) && error < 0.2);
    }
    const kept = throughput / (KEPT * this.#throughput);
    // A probe that went far too deep is costly, and a rough figure will place the next one better.
    if (kept < 0.6 && error < 0.2) return true;
    return (
      beyondDoubt(kept) && (kept > 1 || (error < 0.15 && this.knee.precise && this.knee.agreesWith(stretch, error)))
    );
  }

  /** One replica's cut moves a shared resource little, so it acquits only where nothing else points to overload. */
  #isAccused(now: number): boolean {
    return this.#underDemand || now - this.#abandonedAt < 2 * this.#usualMs * this.#loadedStretch;
  }

  #endTrial(now: number, load: Load, stretch: number, throughput: number): void {
    const { knee } = this;
    const { binding, error } = this.#window;
    const lost = binding && throughput < (knee.error < Infinity ? 0.85 : 0.65) * knee.throughput;
    const doubt = lost ? 1 + Math.min(error, 0.3) : 1;
    const stayedSlow = stretch * doubt > KEPT * this.#loadedStretch && (lost || (!binding && stretch > 2 * knee.scale));
    const accused = this.#isAccused(now);
    if (stayedSlow && !(accused && binding)) {
      knee.scale = stretch;
      return this.#release();
    }
    const guessed = (this.#guessed = knee.error === Infinity);
    this.confirmed ||= binding && stretch < 0.7 * this.#loadedStretch && (!lost || accused);
    this.#probesDue = guessed ? 3 : Number(lost || !knee.precise);
    if (binding && !lost) knee.throughput = this.#throughput = (knee.throughput + throughput) / 2;
    if (guessed && binding && this.limit > LEAST_GUESS && !stayedSlow) {
      this.#throughput = throughput;
      return this.#descend(now, load, stretch);
    }
    if (guessed || (lost && !accused)) knee.set(stretch, Math.max(error, 0.1));
    this.#beginHold(now, load);
  }

  #endProbe(now: number, load: Load, stretch: number, throughput: number): void {
    const { knee } = this;
    const { binding, error } = this.#window;
    // With no demand at the lower limit, there was nothing to learn.
    if (!binding) return this.#beginHold(now, load);
    const kept = throughput >= KEPT * this.#throughput;
    this.#throughput = Math.max(this.#throughput, throughput);
    if (kept && this.limit > 1) return this.#descend(now, load, stretch);

    this.#probesDue--;
    const slower = this.#throughput < KEPT * knee.throughput;
    const unloaded = stretch > 0.9 * this.#loadedStretch;
    const rising = stretch > (1.1 + 2 * error) * this.#loadedStretch;
    if (unloaded && slower && !this.#guessed && !this.#isAccused(now)) {
      // Throughput has been lost, and a deep cut does nothing for latency: the resource is merely slower.
      knee.scale = stretch;
      return this.#release();
    }
    if (knee.agreesWith(stretch, error)) {
      if (knee.error < Infinity) this.#guessed = false;
      knee.refine(stretch, error);
      if (!this.#guessed) knee.keepSlack();
      if (knee.precise && !this.#guessed) this.#probesDue = 0;
    } else if (stretch < knee.scale || ((slower || this.#guessed) && !rising)) {
      knee.set(stretch, error);
      this.#probesDue = Math.max(this.#probesDue, 1);
    } else {
      // The higher reading is the queue of other replicas. To adopt it would ratchet theirs up too.
      return this.#beginHold(now, load);
    }
    // If the cut bought nothing, the limit may have been too low all along.
    if (!unloaded || slower) this.confirmed = !unloaded;
    knee.throughput = Math.max(this.#throughput, unloaded ? Math.min(knee.throughput, this.#cutFrom / knee.scale) : 0);
    this.#beginHold(now, load);
  }

  #beginHold(now: number, load: Load): void {
    this.phase = 'hold';
    this.#holding = new Hold(this.#kind);
    this.#throughput = this.knee.throughput;
    this.limit = this.#cutFrom = this.knee.limitFor(this.#throughput);
    this.#stretch = this.limit / this.#throughput;
    this.#experimentAt = Infinity;
    this.#window.restart(now, load, load.inFlight);
  }

  #hold(now: number, wallNow: number, load: Load, stretch: number, throughput: number): void {
    const { knee } = this;
    const holding = this.#holding;
    const { binding, error } = this.#window;
    const before = this.limit;
    this.#stretch = stretch;
    this.#throughput += (throughput - this.#throughput) / (1 + (error / 0.15) ** 2);
    const accused = this.#isAccused(now);
    if (!this.confirmed && !accused && binding && throughput < KEPT * knee.throughput && stretch > 1.5 * knee.scale) {
      // Nothing has shown a queue, and the resource has gone on slowing down.
      knee.scale = stretch;
      return this.#release();
    }

    this.limit = holding.next(before, knee, this.#window, stretch, throughput);
    if (holding.growths > 2) this.confirmed = false;
    else if (holding.growths === 0)
      this.confirmed ||= binding && throughput > (accused ? KEPT : LEVEL) * knee.throughput;
    if (holding.drifted) this.#probesDue = Math.max(this.#probesDue, 1);
    if (holding.growths > 0) this.#experimentAt = Infinity;
    else if (this.#probesDue > 0 && this.#experimentAt === Infinity) {
      this.#experimentAt = now + untilCommonInstant(wallNow, this.#usualMs * knee.scale);
    }
    // The effect of a deep cut shows only once the work from before it has left.
    this.#draining = this.limit < 0.85 * before;
    this.#window.restart(now, load, 0);
  }

  #release(): void {
    this.phase = 'released';
    this.limit = Infinity;
    this.confirmed = false;
  }
}
