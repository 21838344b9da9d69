import uPlot from 'uplot';
import type { Sample } from '../src/telemetry/admin/status.ts';
import { colored, element } from './dom.ts';

/** A sample of the history, or the status itself. */
export type Moment = Omit<Sample, 'at'>;

export interface Line {
  readonly name: string;
  /** A custom property in page.css. */
  readonly color: string;
  readonly style?: 'filled' | 'dashed';
  readonly value: (sample: Sample) => number | undefined;
  /** What the legend says beside the name. A line without one is left out of the legend. */
  readonly legend?: (sample: Moment) => string;
}

export interface ChartOptions {
  readonly height: number;
  readonly tick: (value: number) => string;
  /** The vertical scale reaches at least this. */
  readonly minTop: number;
  /** Shades the gap between the first two lines as refused. */
  readonly shadesGap?: boolean;
}

const MIN_SPAN_SECONDS = 30;
const darkScheme = matchMedia('(prefers-color-scheme: dark)');

/** A time chart with its legend. The legend follows the cursor, and otherwise shows the present. */
export class Chart {
  readonly #options: ChartOptions;
  readonly #frame = element('div', 'plot');
  readonly #legend = element('ul', 'legend');
  #plot: uPlot | undefined;
  #shape = '';
  #lines: readonly Line[] = [];
  #history: readonly Sample[] = [];
  #present: Moment | undefined;

  constructor(card: HTMLElement, options: ChartOptions) {
    this.#options = options;
    card.append(this.#frame, this.#legend);
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(this.#frame);
    darkScheme.addEventListener('change', () => this.#present && this.draw(this.#lines, this.#history, this.#present));
  }

  draw(lines: readonly Line[], history: readonly Sample[], present: Moment): void {
    this.#present = present;
    this.#lines = lines;
    this.#history = history;
    const data: uPlot.AlignedData = [
      history.map(({ at }) => at / 1000),
      ...lines.map((line) => history.map((sample) => line.value(sample) ?? null)),
    ];
    const shape = JSON.stringify([darkScheme.matches, lines]);
    if (shape === this.#shape) {
      this.#plot?.setData(data);
    } else {
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#plotOptions(), data, this.#frame);
      this.#shape = shape;
    }
    this.#showLegend();
  }

  #size(): { width: number; height: number } {
    return { width: this.#frame.clientWidth, height: this.#options.height };
  }

  #showLegend(): void {
    const sample = this.#history[this.#plot?.cursor.idx ?? -1] ?? this.#present;
    const entries = this.#lines.flatMap(({ name, color, legend }) => {
      if (!sample || !legend) return [];
      return colored(element('li', '', element('bdi', '', name), ' ', element('b', '', legend(sample))), color);
    });
    this.#legend.replaceChildren(...entries);
  }

  #plotOptions(): uPlot.Options {
    const { tick, minTop, shadesGap } = this.#options;
    const theme = getComputedStyle(document.documentElement);
    const paint = (name: string, alpha = ''): string => theme.getPropertyValue(`--${name}`).trim() + alpha;
    const axis = { stroke: paint('muted'), font: '11px system-ui, sans-serif', ticks: { show: false }, gap: 4 };
    return {
      ...this.#size(),
      padding: [8, 26, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false }, sync: { key: 'time' } },
      hooks: { setCursor: [() => this.#showLegend()] },
      scales: {
        x: { range: (_, first, last) => timeRange(first, last ?? Date.now() / 1000) },
        y: { range: (_, __, highest) => [0, Math.max(minTop, highest ?? 0) * 1.1] },
      },
      axes: [
        { ...axis, size: 24, space: 80, grid: { show: false }, values: (_, times) => times.map(clockTime) },
        { ...axis, size: 50, space: 28, grid: { stroke: paint('line'), width: 1 }, values: (_, at) => at.map(tick) },
      ],
      series: [
        {},
        ...this.#lines.map(({ color, style }) => ({
          stroke: paint(color),
          width: style === 'dashed' || color === 'muted' ? 1.25 : 2,
          points: { show: false },
          ...(style === 'filled' && { fill: paint(color, '2e') }),
          ...(style === 'dashed' && { dash: [5, 4] }),
        })),
      ],
      bands: shadesGap ? [{ series: [1, 2], fill: paint('refused', '4d') }] : [],
    };
  }
}

/** uPlot gives null for both ends while there is no history. */
function timeRange(first: number | null, last: number): [number, number] {
  return [Math.min(first ?? last, last - MIN_SPAN_SECONDS), last];
}

function clockTime(seconds: number): string {
  return new Date(seconds * 1000).toLocaleTimeString('en-GB');
}
