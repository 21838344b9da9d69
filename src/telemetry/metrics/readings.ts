import { METRICS, onlyGrows, type MetricName } from './catalogue.ts';

/** Attribute names lack their `spillway.` prefix here. A metric always lists them in the same order. */
export type Labels = Readonly<Record<string, string | boolean>>;

export interface Series {
  readonly labels: Labels;
  /** For a histogram, the sum of what it counts. */
  value: number;
  /** For a histogram: a count up to each of DURATION_BOUNDS_MS, and one beyond them. */
  buckets: readonly number[] | undefined;
}

const NO_SERIES: ReadonlyMap<string, Series> = new Map();

/** The value of every metric at one instant, for one process or for several. */
export class Readings {
  readonly #metrics = new Map<MetricName, Map<string, Series>>();

  /** Joins the value with any under the same labels, in the way that the metric's kind asks. */
  add(name: MetricName, labels: Labels, value: number, buckets?: readonly number[]): void {
    this.#join(name, keyOf(labels), { labels, value, buckets });
  }

  /** The metric's series, by `keyOf` their labels. */
  of(name: MetricName): ReadonlyMap<string, Readonly<Series>> {
    return this.#metrics.get(name) ?? NO_SERIES;
  }

  total(name: MetricName, fits: (labels: Labels) => boolean = () => true): number {
    let sum = 0;
    for (const { labels, value } of this.of(name).values()) if (fits(labels)) sum += value;
    return sum;
  }

  /** Adds another process's readings. Of one that has ended, only its counts should stay. */
  include(other: Readings, which: 'all' | 'counts' = 'all'): void {
    for (const [name, series] of other.#metrics) {
      if (which === 'counts' && !onlyGrows(name)) continue;
      for (const [key, one] of series) this.#join(name, key, { ...one });
    }
  }

  forget(fits: (labels: Labels) => boolean): void {
    for (const series of this.#metrics.values()) {
      for (const [key, { labels }] of series) if (fits(labels)) series.delete(key);
    }
  }

  /** By how much the counters and histograms have grown. Those that have not are left out. */
  since(earlier: Readings): Readings {
    const growth = new Readings();
    for (const [name, series] of this.#metrics) {
      if (!onlyGrows(name)) continue;
      const before = earlier.of(name);
      for (const [key, now] of series) {
        const then = before.get(key);
        const value = now.value - (then?.value ?? 0);
        const buckets = now.buckets?.map((count, index) => Math.max(0, count - (then?.buckets?.[index] ?? 0)));
        if (value > 0 || buckets?.some(Boolean)) growth.#join(name, key, { labels: now.labels, value, buckets });
      }
    }
    return growth;
  }

  #join(name: MetricName, key: string, added: Series): void {
    let series = this.#metrics.get(name);
    if (!series) this.#metrics.set(name, (series = new Map()));
    const known = series.get(key);
    if (!known) return void series.set(key, added);
    known.value = METRICS[name].kind === 'gauge' ? Math.max(known.value, added.value) : known.value + added.value;
    known.buckets = known.buckets?.map((count, index) => count + (added.buckets?.[index] ?? 0));
  }
}

export function keyOf(labels: Labels): string {
  return Object.values(labels).join('\0');
}

export function attributesOf(labels: Labels): Labels {
  const attributes: Record<string, string | boolean> = {};
  for (const name in labels) attributes[`spillway.${name}`] = labels[name]!;
  return attributes;
}
