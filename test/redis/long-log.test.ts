// The production scripts in a real Redis, on a virtual clock, against the same log kept whole in memory.
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { decide, newState } from '../../src/rate/key-state.ts';
import { BLOCK, REFUND, settle } from '../../src/rate/parts.ts';
import { algorithmFor, signatureOf } from '../../src/rate/quota.ts';
import { replay } from '../../src/redis/journal.ts';
import { replacement } from '../../src/redis/long-log.ts';
import { SCRIPTS } from '../../src/redis/scripts.ts';
import { findRedis, startRedis } from '../support/redis.ts';

const redis = findRedis('the tests of long logs');
const VIRTUAL_TIME = `
local real = redis
local redis = { call = function(name, ...)
  if name == 'TIME' then return { 0, ARGV[3] * 1000 } end
  return real.call(name, ...)
end }`;

describe.skipIf(!redis)('a long log', () => {
  let server;
  let client;
  beforeAll(async () => {
    server = await startRedis(redis);
    client = new Redis(server.url, { protocol: 2 });
    client.defineCommand('claim', { lua: VIRTUAL_TIME + SCRIPTS.claim.lua, numberOfKeys: 1 });
    client.defineCommand('checkpoint', SCRIPTS.checkpoint);
  });
  afterAll(() => (client.disconnect(), server.stop()));

  test.each([
    [300, 1200, 1],
    [1000, 5000, 2],
    [20_000, 60_000, 3],
  ])('of %d in %d ms gives exact answers from under 1 KB a claim', async (count, windowMs, seed) => {
    const quota = { algorithm: 'sliding-log', allow: { count, windowMs } };
    const algorithm = algorithmFor(quota);
    const limit = { algorithm, signature: signatureOf(quota) };
    const whole = newState(algorithm);
    const random = seededRandom(seed);
    const upTo = (most) => Math.ceil(random() * most);
    const key = `log:${count}`;
    const seen = { bytes: 0, gaps: 0, refusals: 0 };
    const late = [];
    const CLAIMS = 3000;
    for (let claims = 0, now = 0; claims < CLAIMS; claims++) {
      const stamp = 1_800_000_000_000 + now;
      const cost = random() < 0.9 ? upTo(count > 10_000 ? 20 : 1) : upTo(40);
      const dice = random();
      const action = dice < 0.05 ? [upTo(30), REFUND] : dice < 0.052 ? [upTo(50), BLOCK] : [];
      const journal = (await client.claim(key, `["60000",",${[...action, cost, 1]}"]`, upTo(2) - 1, stamp)).split(
        '\n',
      )[1];
      const standing = replay(limit, journal, stamp);
      const [expected, found] = [whole, standing.state].map((state) => {
        settle(algorithm, state, 0, now, action);
        return decide(algorithm, state, 0, now, cost, true);
      });
      expect(found).toEqual(expected);
      seen.bytes += journal.length;
      seen.gaps += journal.includes('~');
      seen.refusals += !found.allowed;
      // Checkpoints come late and compete, as those of several instances do.
      if (standing.checkpoint) late.push(replacement(journal, standing.checkpoint, stamp));
      while (late.length > 0 && random() < 0.7)
        await client.checkpoint(key, 60_000, late.splice(upTo(late.length) - 1, 1)[0]);
      now += random() < 0.002 ? upTo(windowMs / 3) : upTo(5) - 1;
    }
    expect(seen.gaps).toBeGreaterThan(0.8 * CLAIMS);
    expect(seen.refusals).toBeGreaterThan(20);
    expect(seen.bytes / CLAIMS).toBeLessThan(1000);
  });
});
