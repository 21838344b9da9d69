// node --expose-gc memory.mjs CONTENDER compare ROUNDS | flood KEYS. One process each, so that none warms another.
import { median } from '../support/measure.mjs';

const [contender, mode, amount] = process.argv.slice(2);
const KEYS = 100_000;
const address = (index) => `${10 + (index >>> 24)}.${(index >>> 16) & 255}.${(index >>> 8) & 255}.${index & 255}`;

function usedBytes() {
  // The second collection frees the buffers that the first found dead.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

const { RateLimiterMemory } = await import('rate-limiter-flexible');
const { rateLimiter } = await import('spillway');

async function consume(limiter, count, nextKey) {
  let allowed = 0;
  for (let done = 0; done < count; done++) {
    try {
      await limiter.consume(nextKey());
      allowed++;
    } catch {
      // A refusal.
    }
  }
  return allowed;
}

function take(limiter, count, nextKey) {
  let allowed = 0;
  for (let done = 0; done < count; done++) if (limiter.take(nextKey()).allowed) allowed++;
  return allowed;
}

/** `decide(count, nextKey)` makes `count` decisions on the keys that `nextKey` gives, and counts those allowed. */
function open(points) {
  if (contender === 'rate-limiter-flexible') {
    const limiter = new RateLimiterMemory({ points, duration: 86_400 });
    // Its timers would keep every round's keys alive, and slow the later rounds.
    return { decide: consume.bind(null, limiter), drop: (keys) => keys.forEach((key) => limiter.delete(key)) };
  }
  const options = { allow: `${points}/d`, algorithm: contender };
  if (contender === 'leaky-bucket') options.maxWaitMs = 86_400_000 - 1;
  return { decide: take.bind(null, rateLimiter(options)), drop() {} };
}

async function compare() {
  // The keys are made on the way, so that whoever keeps one pays for it.
  const before = usedBytes();
  const small = open(5);
  let made = 0;
  await small.decide(5 * KEYS, () => address(made++ % KEYS));
  const bytesPerKey = (usedBytes() - before) / KEYS;

  const keys = Array.from({ length: KEYS }, (_, index) => Buffer.from(address(index)).toString());
  let at = 0;
  // A stride with no factor in common with KEYS visits every key, in an order that the processor cannot prefetch.
  const nextKey = () => keys[(at = (at + 38_197) % KEYS)];
  async function perSecond({ decide }, passes, expected) {
    const startMs = performance.now();
    const allowed = await decide(passes * KEYS, nextKey);
    if (allowed !== expected * KEYS) throw new Error(`${allowed} were allowed, not ${expected * KEYS}.`);
    return (passes * KEYS * 1000) / (performance.now() - startMs);
  }
  async function measure(run) {
    const figures = [];
    for (let round = 0; round < Number(amount); round++) figures.push(await run());
    return median(figures);
  }
  async function fromEmpty(points, passes) {
    globalThis.gc();
    const limiter = open(points);
    const figure = await perSecond(limiter, passes, passes);
    limiter.drop(keys);
    return figure;
  }
  await perSecond(small, 1, 0);
  const refused = await measure(() => perSecond(small, 1, 0));
  small.drop(keys);
  return {
    bytesPerKey,
    refused,
    small: await measure(() => fromEmpty(5, 5)),
    large: await measure(() => fromEmpty(1000, 10)),
  };
}

async function flood() {
  const before = usedBytes();
  const { decide } = open(100);
  const blocked = () => 'blocked';
  decide(101, blocked);
  const startMs = performance.now();
  let made = 0;
  decide(Number(amount), () => address(made++));
  const perSecond = (made * 1000) / (performance.now() - startMs);
  const bytes = usedBytes() - before;
  return {
    bytes,
    peakRssBytes: process.resourceUsage().maxRSS * 1024,
    perSecond,
    stillBlocked: decide(1, blocked) === 0,
  };
}

console.log(JSON.stringify(await (mode === 'flood' ? flood() : compare())));
