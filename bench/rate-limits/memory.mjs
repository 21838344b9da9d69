// One contender's decisions a second in memory. It is started by turns.mjs, with CONTENDER and the keys of a flood.
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { rateLimiter } from 'spillway';
import { serveTurns } from './turns.mjs';

const [contender, floodKeys] = process.argv.slice(2);
const KEYS = 100_000;
const address = (index) => `${10 + (index >>> 24)}.${(index >>> 16) & 255}.${(index >>> 8) & 255}.${index & 255}`;
const keys = Array.from({ length: KEYS }, (_, index) => Buffer.from(address(index)).toString());
let at = 0;
// A stride with no factor in common with KEYS visits every key, in an order that the processor cannot prefetch.
const scattered = () => keys[(at = (at + 38_197) % KEYS)];

function usedBytes() {
  // The second collection frees the buffers that the first found dead.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function consume(limiter, refunds, count, nextKey) {
  let allowed = 0;
  for (let done = 0; done < count; done++) {
    const key = nextKey();
    try {
      await limiter.consume(key);
      allowed++;
      if (refunds && done < count - KEYS) await limiter.reward(key);
    } catch {
      // A refusal.
    }
  }
  return allowed;
}

function take(limiter, refunds, count, nextKey) {
  let allowed = 0;
  for (let done = 0; done < count; done++) {
    const key = nextKey();
    if (!limiter.take(key).allowed) continue;
    allowed++;
    if (refunds && done < count - KEYS) limiter.refund(key);
  }
  return allowed;
}

/**
 * `decide(count, nextKey)` makes `count` decisions on the keys that `nextKey` gives, and counts those allowed.
 * For `logins` there is a lock-out, and every attempt but each key's last is given back.
 */
function open(points, logins = false) {
  if (contender === 'rate-limiter-flexible') {
    const limiter = new RateLimiterMemory({ points, duration: 86_400, blockDuration: logins ? 172_800 : 0 });
    // Its timers would keep every round's keys alive, and slow the later rounds.
    return { decide: consume.bind(null, limiter, logins), drop: () => keys.forEach((key) => limiter.delete(key)) };
  }
  const options = { allow: `${points}/d`, algorithm: contender, blockFor: logins ? '2d' : undefined };
  if (contender === 'leaky-bucket') options.maxWaitMs = 86_400_000 - 1;
  if (contender === 'calendar-window') options.timeZone = 'Europe/Paris';
  return { decide: take.bind(null, rateLimiter(options), logins), drop() {} };
}

/** From an empty limiter, visits each key `unmeasured` times and then `passes` times. */
async function perSecond({ decide, drop }, passes, unmeasured = 0) {
  await decide(unmeasured * KEYS, scattered);
  globalThis.gc();
  const startMs = performance.now();
  const allowed = await decide(passes * KEYS, scattered);
  const figure = (passes * KEYS * 1000) / (performance.now() - startMs);
  if (allowed !== (unmeasured > 0 ? 0 : passes * KEYS)) throw new Error(`${allowed} were allowed.`);
  drop();
  return figure;
}

async function bytesPerKey() {
  const before = usedBytes();
  const { decide, drop } = open(5);
  let made = 0;
  // The keys are made on the way, so that whoever keeps one pays for it.
  await decide(5 * KEYS, () => address(made++ % KEYS));
  const bytes = (usedBytes() - before) / KEYS;
  await decide(1, scattered);
  drop();
  return bytes;
}

function flood() {
  const before = usedBytes();
  const { decide } = open(100);
  const blocked = () => 'blocked';
  decide(101, blocked);
  const startMs = performance.now();
  let made = 0;
  decide(Number(floodKeys), () => address(made++));
  const newPerSecond = (made * 1000) / (performance.now() - startMs);
  const bytes = usedBytes() - before;
  return { bytes, peakRssBytes: process.resourceUsage().maxRSS * 1024, newPerSecond, forgotten: decide(1, blocked) };
}

serveTurns({
  small: () => perSecond(open(5), 5),
  large: () => perSecond(open(1000), 10),
  refused: () => perSecond(open(1), 2, 1),
  logins: () => perSecond(open(5, true), 3),
  bytesPerKey,
  flood,
});
