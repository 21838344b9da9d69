import { seededRandom } from '../../src/base/random.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { Replica } from './replica.ts';

const ROUTES = [
  { match: '/critical/**', priority: 'critical' },
  { match: '/low/**', priority: 'low' },
];

/** A tenth critical, four tenths normal and half low, all running `handle`. */
export const classes = (handle, name = 'work') => [
  { share: 0.1, path: `/critical/${name}`, handle },
  { share: 0.4, path: `/normal/${name}`, handle },
  { share: 0.5, path: `/low/${name}`, handle },
];

/** Replicas and open-loop clients in seeded virtual time. */
export class World {
  clock = new VirtualClock();
  /** Every request: `at`, `path`, `replica`, `status` (0 for no answer) and `ms`. */
  calls = [];
  /** The first replica's tightest limit, every `sampleMs`. */
  limits = [];

  constructor({ seed = 1, replicas = 1, sampleMs = 100, ...policy } = {}) {
    this.random = seededRandom(seed);
    this.clock.wallOffset += this.random() * 60_000;
    const loaded = loadPolicy({ caller: { header: 'x-api-key' }, routes: ROUTES, ...policy }).policy;
    this.replicas = Array.from({ length: replicas }, () => new Replica(this, loaded));
    const sample = () => {
      const { gates, resources } = this.replicas[0].engine.snapshot();
      const limit = Math.min(...[...gates, ...resources].map((one) => one.limit ?? Infinity));
      this.limits.push({ at: this.clock.time, limit });
      this.clock.after(sampleMs, sample);
    };
    this.clock.after(sampleMs, sample);
  }

  /** Offers Poisson arrivals for `ms`, and returns when that time has passed. */
  offer(perSecond, ms, mix, client = {}) {
    this.repeat(perSecond, ms, () => {
      let pick = this.random();
      this.send(mix.find(({ share }) => (pick -= share) < 0) ?? mix.at(-1), client);
    });
    this.pass(ms);
  }

  /** Arranges for `task` to run at Poisson times during the next `ms`. */
  repeat(perSecond, ms, task) {
    const endsAt = this.clock.time + ms;
    const next = () => {
      const gapMs = (-Math.log(1 - this.random()) * 1000) / perSecond;
      if (this.clock.time + gapMs >= endsAt) return;
      this.clock.after(gapMs, () => {
        task();
        next();
      });
    };
    next();
  }

  /** `afterwards` gets the request's record. */
  send(kind, { timeoutMs = Infinity, retries = 0, retryMs = 100, afterwards, replica } = {}) {
    replica ??= Math.floor(this.random() * this.replicas.length);
    const record = { at: this.clock.time, path: kind.path, kind, replica, status: 0, ms: Infinity };
    this.calls.push(record);
    const attempt = (left) => {
      const answer = (status, now) => {
        if (call.gone) return;
        cancel?.();
        if (status !== 200 && left > 0) return void this.clock.after(retryMs, () => attempt(left - 1));
        record.status = status;
        if (status !== 0) record.ms = now - record.at;
        if (afterwards) this.clock.after(now - this.clock.time, () => afterwards(record));
      };
      const { path, headers, address, handle } = kind;
      const call = { path, headers, address, handle, gone: false, answer, record };
      const giveUp = () => {
        answer(0, this.clock.time);
        call.gone = true;
      };
      const cancel = timeoutMs === Infinity ? undefined : this.clock.after(timeoutMs, giveUp);
      this.replicas[replica].receive(call);
    };
    attempt(retries);
  }

  pass(ms) {
    this.clock.advance(ms);
    for (const { faults } of this.replicas) if (faults.length > 0) throw faults[0];
  }

  /** Scores the requests that arrived in [from, to). Goodput is on-time successes a second. */
  score(from, to, { onTimeMs = Infinity, only = () => true } = {}) {
    const calls = this.calls.filter((call) => call.at >= from && call.at < to && only(call));
    const served = calls.filter((call) => call.status === 200).map((call) => call.ms);
    served.sort((a, b) => a - b);
    return {
      offered: calls.length,
      goodput: (served.filter((ms) => ms <= onTimeMs).length * 1000) / (to - from),
      served: served.length / calls.length,
      refused: calls.filter((call) => call.status === 503).length / calls.length,
      p95: served[Math.floor(served.length * 0.95)] ?? NaN,
      p99: served[Math.floor(served.length * 0.99)] ?? NaN,
    };
  }

  limitsIn(from, to) {
    return this.limits.filter(({ at }) => at >= from && at < to).map(({ limit }) => limit);
  }
}

export const critical = (call) => call.path.startsWith('/critical/');
