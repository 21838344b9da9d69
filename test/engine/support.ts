import ipaddr from 'ipaddr.js';
import { expect } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { Engine } from '../../src/engine/engine.ts';
import { Quotas } from '../../src/engine/quotas/quotas.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const MEMORY = { heapBytes: 1, heapLimitBytes: 1e9, bufferBytes: 0, rssBytes: 1, totalBytes: 1, totalLimitBytes: 1e9 };

/** The real engine in virtual time, on a loop that is otherwise idle. A fault fails the test. */
export function virtualEngine(written = {}) {
  const clock = new VirtualClock();
  const { policy } = loadPolicy(written);
  const [random, loadIpaddr] = [seededRandom(1), () => ipaddr];
  const reporter = { log() {}, fault: (_stage, error) => expect.unreachable(error) };
  const quotas = new Quotas({ clock, random, reporter, ipaddr: loadIpaddr });
  const { now, wallNow, after } = clock;
  const engine = new Engine(
    {
      loop: {
        now,
        wallNow,
        after,
        idleMs: now,
        backgroundMs: () => 0,
        watchBackground() {},
        defer: (task) => after(0, task),
      },
      signals: { memory: () => MEMORY },
      reporter,
      captureScope: () => ({ runInAsyncScope: (task) => task() }),
      random,
      quotas,
      loadIpaddr,
    },
    policy,
  );
  quotas.update(policy, engine.requests.identity);
  return { clock, engine };
}
