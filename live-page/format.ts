import type { Flow } from '../src/telemetry/admin/status.ts';

export const NONE = '–';

export function count(value: number | undefined): string {
  if (value === undefined) return NONE;
  return value.toLocaleString('en', { maximumFractionDigits: value < 1 ? 2 : value < 10 ? 1 : 0 });
}

export function compact(value: number): string {
  return value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

export function duration(ms: number | undefined): string {
  if (ms === undefined) return NONE;
  if (ms < 1000) return `${count(ms)} ms`;
  if (ms < 120_000) return `${count(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.floor(ms / 60_000)} min` : `${Math.floor(ms / 3_600_000)} h`;
}

export function bytes(value: number): string {
  return value < 2 ** 30 ? `${count(value / 2 ** 20)} MiB` : `${count(value / 2 ** 30)} GiB`;
}

/** Never rounds a loss away to 0%, nor survivors away to 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.01) return '<1%';
  return share < 1 && share > 0.99 ? '>99%' : `${Math.round(share * 100)}%`;
}

export function lostPerSecond(flow: Flow): number {
  return flow.refusedPerSecond + flow.shadowRefusedPerSecond;
}

/** Of the requests decided lately. Arrivals would be the wrong base, since some of them still wait. */
export function lostShare(flow: Flow): number {
  return Math.min(1, lostPerSecond(flow) / (flow.servedPerSecond + flow.refusedPerSecond)) || 0;
}

/** Nothing need be refused yet for this to hold: a class may wait for seconds first. */
export function isFallingBehind({ offeredPerSecond, servedPerSecond }: Flow): boolean {
  return offeredPerSecond - servedPerSecond > Math.max(1, offeredPerSecond / 10);
}

export function refusedWord(flow: Flow): string {
  return flow.shadowRefusedPerSecond > flow.refusedPerSecond ? 'would be refused' : 'refused';
}
