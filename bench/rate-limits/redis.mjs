// Decisions a second through a real Redis, with 100 callers waiting at once.
import { Redis } from 'ioredis';

const [contender, mode, url, amount] = process.argv.slice(2);
const CALLERS = 100;
const points = { hot: 100_000_000, spent: 1000, cold: 100 }[mode];
const seconds = mode === 'cold' ? 600 : 1;

const admin = new Redis(url, { protocol: 2 });
const commandCount = async () => Number(/total_commands_processed:(\d+)/.exec(await admin.info('stats'))[1]);

async function open() {
  if (contender === 'rate-limiter-flexible') {
    const { RateLimiterRedis } = await import('rate-limiter-flexible');
    const storeClient = new Redis(url, { protocol: 2 });
    const limiter = new RateLimiterRedis({ storeClient, points, duration: seconds });
    const refused = (reason) => (reason instanceof Error ? Promise.reject(reason) : reason);
    return (key) => limiter.consume(key).catch(refused);
  }
  const { rateLimiter } = await import('spillway');
  const limiter = rateLimiter({ allow: `${points}/${seconds}s`, algorithm: contender, redis: url, whenDown: 'closed' });
  return (key) => limiter.take(key);
}

const decide = await open();
let made = 0;

async function run(goOn, keyOf) {
  async function caller() {
    // A decision made without Redis would be fast and wrong, so it fails the run.
    while (goOn()) if ((await decide(keyOf(made++))).unavailable) throw new Error('Redis was out of reach.');
  }
  made = 0;
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

function forMs(durationMs) {
  const endMs = performance.now() + durationMs;
  let over = false;
  return () => !(over ||= made % 64 === 0 && performance.now() > endMs);
}

await run(forMs(150), mode === 'cold' ? (index) => `warm:${index}` : () => 'warm');
await admin.flushall();
const commandsBefore = await commandCount();
const startMs = performance.now();
if (mode === 'cold')
  await run(
    () => made < Number(amount),
    (index) => `user:${index}`,
  );
else await run(forMs(Number(amount)), () => 'hot');
const perSecond = (made * 1000) / (performance.now() - startMs);
console.log(JSON.stringify({ perSecond, perCommand: made / ((await commandCount()) - commandsBefore) }));
process.exit();
