import type { Capacity } from './measure.ts';
import { bracket } from './search.ts';

// Work on the event loop has about one request in progress, and a concurrency limit does nothing for it.
const LEAST_CONCURRENCY = 2;

/** A policy to start from, as YAML. There is none until a knee has been found. */
export function suggestPolicy(capacity: Capacity, method: string, path: string): string | undefined {
  const { kneePerSecond, limitedBy, calm, steps } = capacity;
  if (kneePerSecond === 0 || limitedBy === 'generator' || !bracket(steps).failed) return undefined;
  const match = JSON.stringify(`${method} ${path}`);
  // Little's law: work in progress is rate times duration.
  const concurrency = (kneePerSecond * calm.medianMs) / 1000;
  const backstop = `    maxConcurrency: ${Math.ceil(2 * concurrency)} # a backstop: twice the work in progress at the knee`;
  return [
    'mode: shadow # counts what it would refuse; change to enforce once that looks right',
    'routes:',
    `  - match: ${match}`,
    '    priority: normal # or critical, high or low',
    ...(concurrency >= LEAST_CONCURRENCY ? [backstop] : []),
    'limits:',
    '  - name: half-of-capacity # no one caller may take more',
    `    match: ${match}`,
    `    allow: ${Math.ceil(kneePerSecond / 2)}/s`,
    '    per: caller # behind a proxy, set trustedProxies too, or all callers count as one',
    '',
  ].join('\n');
}
