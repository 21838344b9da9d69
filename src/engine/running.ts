import { Chain, type Link } from '../base/chain.ts';
import { clamp } from '../base/clamp.ts';
import { TENURE } from './limiter.ts';
import type { Permit } from './permit.ts';
import type { ProcessLimiter } from './process-limiter.ts';
import type { Recorder } from './recorder.ts';
import type { Resources } from './resources/resources.ts';
import type { Route } from './route.ts';
import { type Ending, isEnding } from './transport.ts';

const SWEPT_AT_ONCE = 250;
/** Younger work is left alone: a body or an answer that takes less than this is no slow client. */
const SETTLED_MS = 20;
/** Older work is waiting on something, and no longer loads the process. */
const BRIEF_MS = 1000;
/** Work that outlasts this, and ten times its route's latency, is a long poll or is lost. */
const LONG_LIVED_MS = 30_000;
/** A handler whose client left may never answer, so its slot is not held for ever. */
const ABANDONED_HOLD_MS = 5000;
/** In multiples of the route's latency. */
const OVERDUE = 4;
const LOST = 10;

function longLivedAfterMs({ baseline, passes }: Route): number {
  // The baseline lags behind a route that has turned slow. The latest latency is Infinity while it is unknown.
  const latestMs = Number.isFinite(passes.latencyMs) ? passes.latencyMs : 0;
  return Math.max(LONG_LIVED_MS, LOST * baseline.meanMs, LOST * latestMs);
}

/** Work that has started: when it gives its slots back, and what its end teaches. */
export class Running {
  /** Work whose handler has returned before the work ended. */
  readonly pending = new Chain<Permit>();
  #cursor: Link<Permit> | undefined = undefined;
  readonly #process: ProcessLimiter;
  readonly #resources: Resources;
  readonly #recorder: Recorder;

  constructor(process: ProcessLimiter, resources: Resources, recorder: Recorder) {
    this.#recorder = recorder;
    this.#process = process;
    this.#resources = resources;
  }

  keep(permit: Permit): void {
    permit.pending = this.pending.push(permit);
    if (permit.request) this.#process.requests++;
  }

  forget(permit: Permit): void {
    const { pending } = permit;
    if (!pending) return;
    if (this.#cursor === pending) this.#cursor = pending.next;
    this.pending.remove(pending);
    permit.pending = undefined;
    if (permit.request) this.#process.requests--;
  }

  end(permit: Permit, now: number, ending: Ending): void {
    const { route, pending, measured, startedAt } = permit;
    this.forget(permit);
    permit.end(now);
    // Counting and learning come last, so that a fault in them leaks nothing.
    const seenMs = permit.usage?.end(now);
    if (permit.deferral) {
      route.unadmitted++;
      this.#recorder.admit(permit);
    }
    route.passes.latencyMs = now - startedAt;
    route.tally(permit.rank).complete(now - permit.arrivedAt);
    if (ending === 'ignored' || !measured || permit.provisional) return;
    route.limiter.noteAnswered(startedAt);
    // What never left the event loop, or was degraded, says nothing of what the route waits on.
    if (pending && permit.request && !permit.degraded) {
      this.#resources.inference.complete(route, now, now - startedAt, seenMs, ending === 'success');
    }
  }

  /** Looks at some pending work, in turn, for what no event reports. */
  sweep(now: number): void {
    this.#cursor ??= this.pending.first;
    for (let count = 0; this.#cursor && count < SWEPT_AT_ONCE; count++) {
      const permit = this.#cursor.item;
      this.#cursor = this.#cursor.next;
      if (now - permit.startedAt >= SETTLED_MS) this.#check(permit, now);
    }
  }

  #check(permit: Permit, now: number): void {
    const { route, startedAt } = permit;
    const ageMs = now - startedAt;
    const progress = permit.transport.progress(permit.exchange);
    if (ageMs > BRIEF_MS) permit.keepOnly(TENURE.working, now);
    if (progress === 'gone') return this.#abandon(permit, now);
    if (isEnding(progress)) return this.end(permit, now, 'ignored');

    if (progress === 'streaming' && permit.measured && !permit.provisional) {
      route.limiter.noteAnswered(startedAt);
      if (permit.request) this.#resources.inference.complete(route, now, ageMs, permit.usage?.seenMs(now), true);
      else route.baseline.learn(now, ageMs);
    }
    const longLived = permit.rules.longLived || ageMs > longLivedAfterMs(route);
    if (progress === 'streaming' || longLived) {
      if (permit.rules.cap) permit.keepOnly(TENURE.whole, now);
      else this.end(permit, now, 'ignored');
    } else if (progress === 'uploading') permit.keepOnly(TENURE.whole, now);
    else if (!permit.measured) permit.resume(now);
  }

  #abandon(permit: Permit, now: number): void {
    const { route, startedAt } = permit;
    const usualMs = route.baseline.meanMs;
    if (!permit.measured) return this.end(permit, now, 'ignored');
    if (permit.goneAt > now) {
      permit.goneAt = now;
      if (now - startedAt > OVERDUE * usualMs) route.limiter.noteAbandoned(now);
    }
    // Once much later work has been answered, this is lost and not merely slow. A cap takes no such chance.
    const overtaken = route.limiter.answeredStartAt - startedAt > Math.max(BRIEF_MS, LOST * usualMs);
    const holdMs = clamp(LOST * usualMs, ABANDONED_HOLD_MS, LONG_LIVED_MS);
    if ((overtaken && !permit.rules.cap) || now - permit.goneAt > holdMs) this.end(permit, now, 'ignored');
  }
}
