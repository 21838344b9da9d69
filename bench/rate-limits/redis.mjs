// One contender's decisions a second through a real Redis, with 100 callers waiting at once.
// It is started by turns.mjs, with CONTENDER URL HOT_MS COLD_KEYS.
import { Redis } from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { rateLimiter } from 'spillway';
import { serveTurns } from './turns.mjs';

const [contender, url, hotMs, coldKeys] = process.argv.slice(2);
const CALLERS = 100;
const client = new Redis(url, { protocol: 2 });
let turns = 0;

/** For `logins` there is a lock-out, and every attempt is given back. */
function open(points, seconds, logins) {
  if (contender === 'rate-limiter-flexible') {
    const blockDuration = logins ? 900 : 0;
    const limiter = new RateLimiterRedis({ storeClient: client, points, duration: seconds, blockDuration });
    const refused = (reason) => (reason instanceof Error ? Promise.reject(reason) : reason);
    return { take: (key) => limiter.consume(key).catch(refused), refund: (key) => limiter.reward(key) };
  }
  const blockFor = logins ? '15min' : undefined;
  return rateLimiter({
    allow: `${points}/${seconds}s`,
    algorithm: contender,
    blockFor,
    redis: url,
    whenDown: 'closed',
  });
}

function workload(kind, points, seconds, logins = false) {
  let limiter;
  return async () => {
    limiter ??= open(points, seconds, logins);
    await client.flushall();

    const prefix = `${turns++}:`;
    const startMs = performance.now();
    let made = 0;
    let over = false;
    async function caller() {
      while (!over) {
        const key = kind === 'cold' ? prefix + made : prefix;
        if (++made % 64 === 0) over = kind === 'cold' ? made >= coldKeys : performance.now() > startMs + Number(hotMs);
        // A decision made without Redis would be fast and wrong, so it fails the run.
        if ((await limiter.take(key)).unavailable) throw new Error('Redis was out of reach.');
        if (logins) await limiter.refund(key);
      }
    }
    await Promise.all(Array.from({ length: CALLERS }, caller));
    return (made * 1000) / (performance.now() - startMs);
  };
}

serveTurns({
  hot: workload('hot', 100_000_000, 1),
  spent: workload('hot', 1000, 1),
  cold: workload('cold', 100, 600),
  hotLogins: workload('hot', 100_000_000, 1, true),
  coldLogins: workload('cold', 100, 600, true),
});
