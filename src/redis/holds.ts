import type { Reporter } from '../base/reporter.ts';
import type { RedisSettings } from '../policy/policy.ts';
import type { LedgerHold } from '../rate/ledger.ts';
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
    health: () => ledger.health(),
    release() {
      if (released) return;
      released = true;
      if (--shared.holds > 0) return;
      open.delete(id);
      ledger.close();
    },
  };
}
