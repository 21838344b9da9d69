// node taker.mjs OPTIONS. For each line `KEY TIMES` on its input, it takes that often and prints how many passed.
import { createInterface } from 'node:readline';
import { setImmediate as turn } from 'node:timers/promises';
import { rateLimiter } from 'spillway';

const limiter = rateLimiter(JSON.parse(process.argv[2]));
while ((await limiter.take('connect', 0)).unavailable) await turn();
console.log('ready');

for await (const line of createInterface({ input: process.stdin })) {
  const [key, times] = line.split(' ');
  let left = Number(times);
  let allowed = 0;
  async function caller() {
    while (left-- > 0) {
      if ((await limiter.take(key)).allowed) allowed++;
      await turn();
    }
  }
  await Promise.all(Array.from({ length: 10 }, caller));
  console.log(`${key} allowed ${allowed}`);
}
