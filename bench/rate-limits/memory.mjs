// Decisions a second and bytes a key, in memory. Each contender runs in a process of its own, as it would in an app.
import { callsPerSecond } from '../support/measure.mjs';

const [contender, mode, durationMs] = process.argv.slice(2);
const KEYS = 100_000;
const address = (index) => `${10 + (index >>> 24)}.${(index >>> 16) & 255}.${(index >>> 8) & 255}.${index & 255}`;

function usedBytes() {
  // The second collection frees the buffers that the first found dead.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Gives a function that makes `count` decisions on the keys that `nextKey` gives, and counts those allowed. */
async function open(points, seconds) {
  if (contender === 'rate-limiter-flexible') {
    const { RateLimiterMemory } = await import('rate-limiter-flexible');
    const limiter = new RateLimiterMemory({ points, duration: seconds });
    return async (count, nextKey) => {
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
    };
  }
  const { rateLimiter } = await import('spillway');
  const limiter = rateLimiter({
    allow: `${points}/${seconds}s`,
    algorithm: contender === 'default' ? undefined : contender,
  });
  return (count, nextKey) => {
    let allowed = 0;
    for (let done = 0; done < count; done++) if (limiter.take(nextKey()).allowed) allowed++;
    return allowed;
  };
}

async function compare() {
  // The keys are made on the way, so that whoever keeps one pays for it.
  const small = await open(5, 600);
  const before = usedBytes();
  let made = 0;
  await small(2 * KEYS, () => address(made++ % KEYS));
  const bytesPerKey = (usedBytes() - before) / KEYS;

  const keys = Array.from({ length: KEYS }, (_, index) => Buffer.from(address(index)).toString());
  let at = 0;
  // A stride with no factor in common with KEYS visits every key, in an order that the processor cannot prefetch.
  const nextKey = () => keys[(at = (at + 38_197) % KEYS)];
  await small(4 * KEYS, nextKey);
  const refusing = await callsPerSecond((count) => small(count, nextKey), Number(durationMs));
  const large = await open(1000, 60);
  await large(2 * KEYS, nextKey);
  const allowing = await callsPerSecond((count) => large(count, nextKey), Number(durationMs));
  return { bytesPerKey, allowing, refusing };
}

async function flood() {
  const decide = await open(100, 3600);
  const blocked = () => 'blocked';
  await decide(101, blocked);
  const before = usedBytes();
  const startMs = performance.now();
  let made = 0;
  await decide(Number(durationMs), () => address(made++));
  const perSecond = (made * 1000) / (performance.now() - startMs);
  return { bytes: usedBytes() - before, perSecond, stillBlocked: (await decide(1, blocked)) === 0 };
}

console.log(JSON.stringify(await (mode === 'flood' ? flood() : compare())));
