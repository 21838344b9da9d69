import type { Sample, SignalStatus, Status } from '../src/telemetry/admin/status.ts';
import { Chart, type Line, type Moment } from './chart.ts';
import { flowIn } from './classes.ts';
import { byId } from './dom.ts';
import { bytes, compact, count, duration, NONE, percent } from './format.ts';

const HEIGHT = 160;
/** The classes' colours mean only classes. */
const COLORS = ['first', 'second', 'third', 'fourth'];

const SIGNALS: Record<string, { label: string; format: (value: number) => string }> = {
  eventLoopUtilization: { label: 'loop busy', format: percent },
  eventLoopLag: { label: 'loop lag', format: duration },
  cpu: { label: 'CPU cores', format: count },
  heap: { label: 'heap', format: bytes },
  memory: { label: 'memory', format: bytes },
  rss: { label: 'RSS', format: bytes },
  buffers: { label: 'buffers', format: bytes },
};

const latency = new Chart(byId('latency'), { height: HEIGHT, tick: duration, minTop: 5 });
const limits = new Chart(byId('limits'), { height: HEIGHT, tick: compact, minTop: 4 });
const signals = new Chart(byId('signals'), { height: HEIGHT, tick: (share) => `${compact(share * 100)}%`, minTop: 1 });

/** The three charts that say why: latency, limits and signals. */
export function drawStrain(status: Status, history: readonly Sample[]): void {
  latency.draw(
    status.classes.map(({ priority }) => latencyLine(priority)),
    history,
    status,
  );
  limits.draw(limitLines(history), history, status);
  signals.draw(signalLines(status.signals), history, status);
}

function latencyLine(priority: string): Line {
  const value = (sample: Moment): number | undefined => flowIn(sample, priority)?.p99Ms;
  return { name: priority, color: priority, value, legend: (sample) => duration(value(sample)) };
}

/** The gates and resources that lately had a limit, or else the process gate. */
function limitLines(history: readonly Sample[]): Line[] {
  const gates = history.toReversed().flatMap((sample) => sample.gates);
  const limited = gates.filter(({ limit }) => limit !== undefined);
  const chosen = limited.length > 0 ? limited : gates.filter(({ kind }) => kind === 'process');
  const names = [...new Set(chosen.map(({ name }) => name))].slice(0, COLORS.length).sort();
  return names.flatMap((name, index): Line[] => {
    const color = COLORS[index]!;
    const gateIn = (sample: Moment) => sample.gates.find((gate) => gate.name === name);
    const legend = (sample: Moment): string => {
      const gate = gateIn(sample);
      if (!gate) return NONE;
      const limit = gate.limit === undefined ? 'running' : `of ${count(gate.limit)}`;
      return `${count(gate.inFlight)} ${limit}, ${count(gate.queued)} waiting`;
    };
    return [
      { name, color, value: (sample) => gateIn(sample)?.inFlight, legend },
      { name, color, style: 'dashed', value: (sample) => gateIn(sample)?.limit },
    ];
  });
}

/** Signals with no target have nothing to be a share of, so they are only in the legend. */
function signalLines(current: readonly SignalStatus[]): Line[] {
  const fullScale = ({ name, target }: SignalStatus) => target ?? (name === 'eventLoopUtilization' ? 1 : undefined);
  let charted = 0;
  const lines = Object.entries(SIGNALS).flatMap(([name, { label, format }]): Line[] => {
    const now = current.find((signal) => signal.name === name);
    if (!now || (format === bytes && !now.target)) return [];
    const signalIn = (sample: Moment) => sample.signals.find((signal) => signal.name === name);
    const value = (sample: Moment): number | undefined => {
      const signal = signalIn(sample);
      const scale = signal && fullScale(signal);
      return scale ? signal.value / scale : undefined;
    };
    const legend = (sample: Moment): string => {
      const signal = signalIn(sample);
      return signal ? format(signal.value) + (signal.target ? ` of ${format(signal.target)}` : '') : NONE;
    };
    const color = fullScale(now) ? (COLORS[charted++] ?? 'muted') : 'none';
    return [{ name: label, color, value, legend }];
  });
  return [...lines, { name: 'target', color: 'refused', style: 'dashed', value: () => 1 }];
}
