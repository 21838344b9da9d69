import type { Reporter } from '../base/reporter.ts';
import type { RedisSettings } from '../policy/policy.ts';
import type { LedgerHealth, LedgerHold } from '../rate/ledger.ts';
import { RedisLedger } from './ledger.ts';

const open = new Map<string, { readonly ledger: RedisLedger; holds: number }>();

/** Limits with the same settings share one connection, and their claims share trips. */
export function holdRedis(settings: RedisSettings, reporter: Reporter): LedgerHold {
  const id = JSON.stringify(settings);
  const shared = open.get(id) ?? { ledger: new RedisLedger(settings, reporter), holds: 0 };
  const { ledger } = shared;
  let released = false;
  shared.holds++;
  open.set(id, shared);
  return {
    ledger,
    release() {
      if (released) return;
      released = true;
      if (--shared.holds > 0) return;
      open.delete(id);
      ledger.close();
    },
  };
}

/** Of all the connections that limits hold, if there are any. */
export function redisHealth(): LedgerHealth | undefined {
  const all = Array.from(open.values(), ({ ledger }) => ledger.health());
  if (all.length === 0) return undefined;
  const sum = (count: 'commands' | 'errors' | 'fallbacks'): number =>
    all.reduce((total, each) => total + each[count], 0);
  const connected = all.every((each) => each.connected);
  return { connected, commands: sum('commands'), errors: sum('errors'), fallbacks: sum('fallbacks') };
}
