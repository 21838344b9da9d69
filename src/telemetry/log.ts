import type { Clock } from '../base/clock.ts';
import type { Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { writeToStderr } from '../platform/stderr.ts';
import type { Policy } from '../policy/policy.ts';

export interface AgentReporter extends Reporter {
  update(policy: Pick<Policy, 'log'>): void;
  faults(): Record<string, number>;
}

/** Each event may print this many lines at once, and then one per interval. */
const BURST_LINES = 5;
const LINE_INTERVAL_MS = 10_000;
const MAX_MESSAGE_LENGTH = 4_000;
/** Event and stage names are fixed in the source. Should one ever hold data, the excess shares one entry. */
const MAX_NAMES = 200;

// Control characters, line separators and bidirectional overrides: with these, text could forge or hide a line.
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

interface Allowance {
  /** When the event will have its whole burst again. */
  restoredAt: number;
  suppressed: number;
}

export function createReporter(
  write: (line: string) => void = writeToStderr,
  clock: Pick<Clock, 'now' | 'wallNow'> = backgroundClock,
): AgentReporter {
  let settings: Policy['log'] = { format: 'text', level: 'info' };
  const allowances = new Map<string, Allowance>();
  const faults = new Map<string, number>();

  function print(level: 'info' | 'warn', event: string, message: string, suppressed: number): void {
    const text = message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH)}...` : message;
    let line = `spillway: ${text}${suppressed > 0 ? ` (${suppressed} like this were not printed)` : ''}`;
    if (settings.format === 'json') {
      const time = new Date(clock.wallNow()).toISOString();
      const entry = { time, level, name: 'spillway', pid: process.pid, event, message: text };
      line = JSON.stringify(suppressed > 0 ? { ...entry, suppressed } : entry);
    }
    write(`${line.replace(UNPRINTABLE, escapeCharacter)}\n`);
  }

  return {
    log(level, event, message) {
      if (settings.level === 'silent' || (settings.level === 'warn' && level === 'info')) return;
      try {
        const now = clock.now();
        const name = boundedName(allowances, event);
        const allowance = allowances.get(name) ?? { restoredAt: now, suppressed: 0 };
        allowances.set(name, allowance);
        if (allowance.restoredAt - now > (BURST_LINES - 1) * LINE_INTERVAL_MS) {
          allowance.suppressed++;
          return;
        }
        allowance.restoredAt = Math.max(allowance.restoredAt, now) + LINE_INTERVAL_MS;
        print(level, event, message, allowance.suppressed);
        allowance.suppressed = 0;
      } catch {
        // Stderr is closed or full, and there is nowhere else to say so.
      }
    },

    fault(stage, error) {
      const name = boundedName(faults, stage);
      const earlier = faults.get(name) ?? 0;
      faults.set(name, earlier + 1);
      if (earlier > 0 || settings.level === 'silent') return;
      try {
        print(
          'warn',
          'fault',
          `fault in ${stage}, carrying on (repeats are only counted): ${describeThrown(error)}`,
          0,
        );
      } catch {
        // As above. The count still reaches the metrics.
      }
    },

    update(policy) {
      settings = policy.log;
    },

    faults: () => Object.fromEntries(faults),
  };
}

function boundedName(known: ReadonlyMap<string, unknown>, name: string): string {
  return known.size < MAX_NAMES || known.has(name) ? name : 'other';
}

/** The escapes are also valid inside a JSON string. */
function escapeCharacter(character: string): string {
  return character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function describeThrown(error: unknown): string {
  if (error instanceof Error && error.stack) return error.stack.replace(/\n\s+at /g, ' at ');
  return process.getBuiltinModule('node:util').inspect(error, { breakLength: Infinity });
}
