import { expect, onTestFinished, test } from 'vitest';
import { PolicyHistory, VERSIONS_KEPT } from '../../src/config/history.ts';
import { RedisConnection } from '../../src/redis/connection.ts';
import { findRedis, startRedis } from '../support/redis.ts';

const redisServer = findRedis('the history of pushed policies');

test.skipIf(!redisServer)('pushes at the same time each get a number, and only the last fifty are kept', async () => {
  const redis = await startRedis(redisServer);
  const connection = new RedisConnection({ url: redis.url });
  onTestFinished(() => (connection.close(), redis.stop()));
  const history = new PolicyHistory(await connection.ready(), { url: redis.url }, 'shop');

  await Promise.all(
    Array.from({ length: 60 }, (_, at) => history.publish({ text: `# ${at + 1}`, version: 'v', pushedAt: '' })),
  );
  const kept = await history.list();
  expect(kept.map(({ number }) => number)).toEqual(Array.from({ length: VERSIONS_KEPT }, (_, at) => 60 - at));
  expect(kept.filter(({ number, text }) => text !== `# ${number}`)).toEqual([]);
  expect(await history.head()).toBe('60:v');
});
