// Keeps a running agent's policy current. Of an edit, a push to Redis and a policy from code, the latest wins.
import type { Clock } from '../base/clock.ts';
import type { Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { DEFAULT_FOLLOW } from '../policy/defaults.ts';
import type { Policy } from '../policy/policy.ts';
import { WITHDRAWN, type Published } from './history.ts';
import { loadPolicyUpdate, readPolicyFile, versionOf, type LoadedPolicy } from './load.ts';
import { PolicyError } from './policy-error.ts';
import { loadPushedPolicy } from './pushed.ts';
import { watchFile } from './watch-file.ts';
import { watchRedis } from './watch-redis.ts';

export interface PolicyWatcher {
  /** Takes a policy that the app's code has applied as the local one. The file stays watched unless it names another. */
  readonly adopt: (loaded: LoadedPolicy) => void;
  readonly stop: () => void;
}

/**
 * Follows the file that `loaded` came from, and the Redis that it names.
 * A bad update is reported and skipped. Only the local policy says which Redis to follow,
 * so that no push can cut an instance off from the next one.
 */
export function watchPolicy(
  loaded: LoadedPolicy,
  apply: (loaded: LoadedPolicy) => void,
  reporter: Reporter,
  clock: Clock = backgroundClock,
): PolicyWatcher {
  /** The latest policy from the file or from code. It bounds a push, and comes back when one is withdrawn. */
  let local = loaded;
  let running = loaded;
  let fileVersion: string | undefined;
  let stopWatchingFile: (() => void) | undefined;
  let followed: string | undefined;
  let stopFollowing: (() => void) | undefined;

  function update(source: string, load: () => LoadedPolicy | undefined): LoadedPolicy | undefined {
    try {
      const next = load();
      if (next === undefined) return undefined;
      apply(next);
      running = next;
      reporter.log('info', 'policy-applied', `Applied ${source} (${next.version}), in ${next.policy.mode} mode`);
      return next;
    } catch (error) {
      if (!(error instanceof PolicyError)) reporter.fault('reload', error);
      else reporter.log('warn', 'policy-rejected', `Kept the last good policy. ${error.message.replaceAll('\n', ' ')}`);
      return undefined;
    }
  }

  function adopt(next: LoadedPolicy): void {
    local = running = next;
    const { file } = next;
    if (file !== undefined) {
      fileVersion = next.version;
      stopWatchingFile?.();
      stopWatchingFile = watchFile(file, () => onEdited(file), clock);
    }
    follow(next.policy);
  }

  function onEdited(file: string): void {
    const next = update(file, () => {
      const text = readPolicyFile(file);
      return versionOf(text) === fileVersion ? undefined : { ...loadPolicyUpdate(text, file), file };
    });
    if (next !== undefined) adopt(next);
  }

  function onPushed({ number, text }: Published): void {
    const source = `pushed policy ${number}`;
    if (text !== WITHDRAWN) update(source, () => loadPushedPolicy(text, source, local));
    else if (running !== local) update('the local policy again', () => local);
  }

  /** With no `follow`, a push is not taken. It may have been meant for this service, so it is not passed in silence. */
  function onPushedUnasked({ number, text }: Published): void {
    if (text === WITHDRAWN) return;
    const advice = `To take it, add "follow: ${DEFAULT_FOLLOW}". If it is another service's, add "follow: false".`;
    reporter.log('warn', 'policy-not-followed', `Did not take pushed policy ${number}: nothing is followed. ${advice}`);
  }

  function follow({ redis, follow: name }: Policy): void {
    const wanted = redis && name !== false ? JSON.stringify([redis, name]) : undefined;
    if (wanted === followed) return;
    followed = wanted;
    stopFollowing?.();
    stopFollowing = undefined;
    if (!redis || name === false) return;
    stopFollowing = watchRedis(redis, name ?? DEFAULT_FOLLOW, name ? onPushed : onPushedUnasked, reporter, clock);
  }

  adopt(loaded);
  return {
    adopt,
    stop() {
      stopWatchingFile?.();
      stopFollowing?.();
    },
  };
}
