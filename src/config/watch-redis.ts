import type { Clock } from '../base/clock.ts';
import type { Reporter } from '../base/reporter.ts';
import type { RedisSettings } from '../policy/policy.ts';
import { describeRedis } from '../redis/client.ts';
import { RedisConnection } from '../redis/connection.ts';
import { PolicyHistory, type Published } from './history.ts';

const POLL_MS = 1000;

/**
 * Calls `pushed`, which must not throw, with the policy published under `name`, and with each later one.
 * One small read a second serves every kind of Redis, and is also how an instance that was offline catches up.
 */
export function watchRedis(
  settings: RedisSettings,
  name: string,
  pushed: (published: Published) => void,
  reporter: Reporter,
  clock: Clock,
): () => void {
  let seenHead: string | undefined;
  let trouble: 'connection' | 'contents' | undefined;
  let polling = false;
  let stopped = false;
  const connection = new RedisConnection(settings, {
    onReady: () => void poll(),
    onDown: (error) => report('connection', error),
  });
  let cancel = clock.after(POLL_MS, tick);

  function tick(): void {
    cancel = clock.after(POLL_MS, tick);
    void poll();
  }

  async function poll(): Promise<void> {
    if (polling || connection.client === undefined) return;
    polling = true;
    try {
      const history = new PolicyHistory(connection.client, settings, name);
      const head = await history.head();
      const published = head === null || head === seenHead ? undefined : await history.read(Number.parseInt(head, 10));
      trouble = undefined;
      if (published === undefined || stopped) return;
      seenHead = head ?? undefined;
      pushed(published);
    } catch (error) {
      report(error instanceof RangeError ? 'contents' : 'connection', error as Error);
    } finally {
      polling = false;
    }
  }

  /** Once for each spell of trouble. */
  function report(kind: typeof trouble, { message }: Error): void {
    if (stopped || trouble === kind) return;
    trouble = kind;
    const where = `Redis at ${describeRedis(settings)}`;
    reporter.log('warn', 'policy-unreachable', `Cannot read pushed policies from ${where}; still trying. ${message}`);
  }

  return () => {
    stopped = true;
    cancel();
    connection.close();
  };
}
