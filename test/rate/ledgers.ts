// The production ledgers' logic in virtual time, with the wire left out.
import { seededRandom } from '../../src/base/random.ts';
import { PrimaryBooks } from '../../src/cluster/primary-books.ts';
import { LocalLimiter } from '../../src/rate/limiter.ts';
import { lifetimeMs } from '../../src/rate/parts.ts';
import { SharedLimiter } from '../../src/rate/shared-limiter.ts';
import { replay } from '../../src/redis/journal.ts';

function ledgerOver(order, reset, clock, delayMs) {
  const later = (task) => (delayMs === 0 ? queueMicrotask(task) : clock.after(delayMs / 2, task));
  const ledger = {
    reachable: true,
    fallbacks: 0,
    claims: 0,
    members: 1,
    instances: () => ledger.members,
    reset: async (limit, key) => reset(limit, key),
    digest: (key) => key.slice(-20),
    claim(claim) {
      ledger.claims++;
      later(() => {
        const standing = ledger.reachable ? order(claim.limit, claim.key, claim.seal()) : undefined;
        later(() => claim.answer(standing));
      });
    },
  };
  return ledger;
}

/** Does what the Lua scripts do, on the wall clock. */
export function journalLedger(clock, delayMs = 0) {
  const journals = new Map();
  const order = (limit, key, parts) => {
    const id = `${limit.name} ${key}`;
    const stamp = Math.floor(clock.wallNow());
    const kept = journals.get(id);
    const journal = kept?.expiresAt >= stamp ? kept.text : '';
    const standing = replay(limit, journal, stamp);
    const text = `${standing.checkpoint ?? journal}${[stamp, ...parts].join()};`;
    journals.set(id, {
      text,
      expiresAt: Math.max(stamp + lifetimeMs(limit.algorithm, parts) + 1, journal.includes(',-') ? kept.expiresAt : 0),
    });
    return standing;
  };
  const reset = (limit, key) => journals.delete(`${limit.name} ${key}`);
  return Object.assign(ledgerOver(order, reset, clock, delayMs), { journals });
}

export function primaryLedger(clock, delayMs = 0) {
  const books = new PrimaryBooks(clock);
  const wire = (data) => JSON.parse(JSON.stringify(data));
  const order = (limit, key, parts) => {
    return wire(books.claim(wire({ limits: [limit], claims: [[0, key, parts]] })))[0];
  };
  return ledgerOver(order, ({ name }, key) => books.reset({ name, key }), clock, delayMs);
}

export function sharers(count, settings, ledger, clock) {
  const limiters = Array.from({ length: count }, () => new SharedLimiter(settings, ledger, clock, seededRandom(1)));
  return Object.assign(limiters, { ledger });
}

/** For each place where counts are kept, the limiters of the processes that share them. */
export const STORES = {
  memory: (settings, clock) => [new LocalLimiter(settings, clock, seededRandom(1))],
  "a cluster's primary": (settings, clock) => sharers(3, settings, primaryLedger(clock), clock),
  'a Redis journal': (settings, clock) => sharers(3, settings, journalLedger(clock), clock),
};
