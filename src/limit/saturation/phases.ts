// The phases of a search for a limit, and what follows each measurement. Nothing here has state.
// docs/control.md draws them.
import { ALIKE, compare, isBeyond, limitFor, pressureOf, type Sample } from './verdicts.ts';
import { type Cause, LEAST_COLD_PILE } from './watch.ts';

/** What led to a limit. */
export interface Alarm {
  readonly cause: Cause;
  /** In flight when the limit was set. */
  readonly peak: number;
  /** Whether the baselines had been learned in a healthy past. */
  readonly established: boolean;
}

/** What piled up before the limit. */
export interface Pile {
  /** From its start until it had run off. */
  readonly whole: Sample;
  /** The stretch of what ended as it ran off. */
  readonly stretch: number;
  /** Whether most of that was slow. If only some was, a shift in the mix can pass for a queue that has gone. */
  readonly general: boolean;
}

export type Phase =
  /** No limit. */
  | { readonly name: 'watch' }
  /** The pile runs off. */
  | { readonly name: 'drain'; readonly alarm: Alarm }
  /** Cuts until latency is back at its baseline. */
  | { readonly name: 'search'; readonly alarm: Alarm; readonly pile: Pile; readonly earlier?: Sample }
  /** Tries more than `low`, to learn whether throughput follows. */
  | { readonly name: 'raise'; readonly alarm: Alarm; readonly low: Sample }
  /** Tries less than `high`, until throughput falls. */
  | { readonly name: 'lower'; readonly high: Sample; readonly proven: boolean; readonly established: boolean }
  /** Learns the baselines afresh, just below the knee. */
  | { readonly name: 'calibrate'; readonly knee: number }
  /** The controller keeps the limit just above the knee. `cutFrom` is where its present run of cuts began. */
  | { readonly name: 'hold'; readonly verified: boolean; readonly cutFrom?: Sample };

export type Named<Name> = Extract<Phase, { name: Name }>;

/**
 * The next phase and its limit, or an end to the limit. `slower` also makes the latency now the usual one. Undefined
 * goes on measuring.
 */
export type Step = { readonly phase: Phase; readonly limit: number } | 'lift' | 'slower' | undefined;

/** A probe halves or doubles the concurrency. A smaller step would take far longer to measure. */
const STEP = 2;
/**
 * The most by which the first limit lies below the peak. It is least where the resource may merely be slower, and
 * most where the baselines were learned behind the pile.
 */
const FIRST_CUT = { backlog: STEP ** 2, surge: STEP ** 3, cold: STEP ** 5 };
/** In standard deviations: with less, the work that comes may fit after all, and none is refused. */
const LEAST_SURPLUS = 2.2;
/** A sample with a larger error proves nothing by itself. */
const MOST_ERROR = 0.2;
/** Nothing queues at this share of the knee, even if the knee is a little overrated. */
const BELOW_KNEE = 0.8;

/** The limit while the pile runs off. */
export function drainLimit({ cause, peak }: Alarm, pile: Sample): number {
  return Math.max(cause === 'cold' ? LEAST_COLD_PILE / 2 : limitFor(pile.throughput), peak / FIRST_CUT[cause]);
}

/** Whether a search that has measured `low` so far is likely to end in a limit. Undefined while that is unclear. */
export function isPromising({ alarm, pile }: Named<'search'>, low: Sample): boolean | undefined {
  if (low.error > MOST_ERROR) return pile.general ? undefined : false;
  if (isVastlyQuicker(pile, low)) return true;
  if (!pile.general || low.surplus < 0) return false;
  // With no surge, a fall that stops short of the baseline may be a shift in the mix.
  if (alarm.cause === 'backlog' && pressureOf(low) >= ALIKE) return false;
  return pile.stretch > ALIKE * low.stretch || (alarm.cause === 'surge' && pressureOf(low) < STEP);
}

export function afterSearch(phase: Named<'search'>, low: Sample, limit: number): Step {
  const { alarm, pile, earlier } = phase;
  if (!low.binding) return 'lift';
  const { gain, sure } = compare(low, pile.whole);
  const fall = pile.stretch / low.stretch;
  const back = pressureOf(low) < ALIKE;
  const sound = (pile.general || isVastlyQuicker(pile, low)) && isSound(alarm, low);
  const outrun = low.surplus > LEAST_SURPLUS;

  // Two findings need no probe: a deep cut cost no throughput, or it took a long wait out of the latency.
  const free = gain === 'nothing' && sure && pile.whole.concurrency > STEP * low.concurrency;
  const cured = alarm.cause === 'surge' && back && low.error < MOST_ERROR && pile.stretch > STEP && fall > ALIKE;
  if (sound && (free || cured)) return outrun ? hold(low.throughput) : undefined;
  if (free && outrun && alarm.cause === 'cold') return lower(atFull(low, pile.whole), true, false);
  if (back) return gain === 'all' && sure && fall < ALIKE ? 'lift' : raise(alarm, low, low);

  const responds = fall > STEP;
  const falling = !earlier || low.stretch * (1 + low.error) < earlier.stretch;
  const floor = responds && falling ? 1 : alarm.peak / FIRST_CUT.surge;
  const again = { ...phase, earlier: low };
  if (limit > ALIKE * floor) return { phase: again, limit: Math.max(floor, limit / pressureOf(low)) };
  // Other replicas, or routes that are not yet held, may still be adding to the queue.
  const moving = !earlier || isBeyond(2, low.stretch / earlier.stretch, low.error);
  if (alarm.cause === 'surge' && moving) return { phase: again, limit };
  if (responds && sound && outrun) return hold(low.throughput);
  return gain === 'all' && !responds ? 'slower' : raise(alarm, low, low);
}

/** `size` is the most that can ever be in flight. */
export function afterRaise(phase: Named<'raise'>, high: Sample, limit: number, size: number): Step {
  const { alarm, low } = phase;
  if (!high.binding) return 'lift';
  // The queue has emptied at times, so this measured less than the limit.
  if (high.concurrency < Math.min(limit, size) / Math.sqrt(ALIKE)) return { phase, limit };
  const { gain } = compare(low, high);
  const fromBaseline = isSound(alarm, low) && pressureOf(low) < ALIKE;
  // One replica of many gains throughput at the others' cost, so for it the latency must tell.
  const queued = fromBaseline && pressureOf(high) > ALIKE * (1 + 2 * high.error);
  if (gain === 'nothing' || queued) {
    if (high.surplus < LEAST_SURPLUS) return undefined;
    // A resource that is steadily slowing down looks the same, unless the order is reversed too.
    return fromBaseline
      ? hold(Math.min(high.throughput, ALIKE * low.throughput))
      : lower(high, false, alarm.established);
  }
  const slower = pressureOf(low) > ALIKE;
  if ((gain === 'all' && slower) || limit >= size) return slower ? 'slower' : 'lift';
  // Against the same `low`, a wider step leaves less to chance.
  return raise(alarm, gain === 'little' ? low : high, high);
}

export function afterLower({ high, proven, established }: Named<'lower'>, low: Sample): Step {
  if (!low.binding) return proven ? hold(high.throughput) : 'lift';
  const { gain } = compare(low, high);
  if (gain === 'all' && !proven) return 'slower';
  if ((gain === 'nothing' || gain === 'little') && low.concurrency >= STEP) {
    return lower(atFull(low, high), true, established, proven ? STEP ** 2 : STEP);
  }
  // Latency above an established baseline is the queue of other replicas. To adopt it would ratchet theirs up too.
  const stands = established && low.stretch * (1 + low.error) > 1 / ALIKE;
  return stands ? hold(high.throughput, true) : calibrate(high.throughput * low.stretch);
}

/** Undefined while the controller may go on. */
export function afterHold({ cutFrom }: Named<'hold'>, sample: Sample): Step {
  if (!cutFrom || !isDeep(cutFrom, sample) || pressureOf(sample) <= 1) return undefined;
  const { gain, sure } = compare(sample, cutFrom);
  // Cuts that cost throughput show that the latency holds no queue: the resource is slower than it was.
  return gain === 'all' || (gain === 'some' && sure) ? calibrate(cutFrom.throughput * sample.stretch) : undefined;
}

/** The hold as the controller goes on. A run of cuts starts afresh once it has been shown to cost nothing. */
export function heldOn(phase: Named<'hold'>, sample: Sample): Named<'hold'> {
  const { cutFrom = sample } = phase;
  if (pressureOf(sample) <= 1) return { ...phase, cutFrom: undefined };
  return {
    ...phase,
    cutFrom: isDeep(cutFrom, sample) && compare(sample, cutFrom).gain === 'nothing' ? sample : cutFrom,
  };
}

/** Checks that a lower limit would cost throughput. */
export function verify(sample: Sample): Step {
  return lower(sample, true, true);
}

export function hold(knee: number, verified = false): Step {
  return { phase: { name: 'hold', verified }, limit: limitFor(knee) };
}

function raise(alarm: Alarm, low: Sample, from: Sample): Step {
  return { phase: { name: 'raise', alarm, low }, limit: STEP * from.concurrency };
}

function lower(high: Sample, proven: boolean, established: boolean, step = STEP): Step {
  return { phase: { name: 'lower', high, proven, established }, limit: high.concurrency / step };
}

function calibrate(knee: number): Step {
  return { phase: { name: 'calibrate', knee }, limit: BELOW_KNEE * knee };
}

/** No shift in the mix explains so large a fall, all the way to the baseline. */
function isVastlyQuicker(pile: Pile, low: Sample): boolean {
  return pile.stretch > STEP * ALIKE * low.stretch && pressureOf(low) < ALIKE;
}

function isDeep(cutFrom: Sample, sample: Sample): boolean {
  return cutFrom.concurrency > ALIKE ** 2 * sample.concurrency;
}

/** Each step down is judged against the full throughput, so that small losses cannot add up unseen. */
function atFull(low: Sample, { throughput, perMs }: Sample): Sample {
  return { ...low, throughput, perMs };
}

/** A latency well below its baseline shows that the baseline was learned behind a queue. */
function isSound({ established }: Alarm, low: Sample): boolean {
  return established && low.stretch * (1 + 3 * low.error) > 1;
}
