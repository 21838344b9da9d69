import { DEFAULT_POLICY } from '../defaults.ts';
import type { Field, Fields } from '../fields.ts';
import { parseBytes, parseCores, parseShare } from '../units.ts';
import { quote } from '../wording.ts';

export interface Targets {
  readonly eventLoopLagMs?: number;
  /** A share is of the container's allowance, from 0 to 1. */
  readonly cpu?: { readonly cores: number } | { readonly share: number };
  /** A share is of the heap limit and of the container's. Default: a share of 0.85. */
  readonly memory: { readonly bytes: number } | { readonly share: number };
}

export interface TargetsInput {
  eventLoopLag?: string;
  cpu?: string | number;
  memory?: string | number;
}

// No Node process fits in less, so a smaller target would refuse everything.
const LEAST_MEMORY_BYTES = 16_000_000;
// One Node process never uses this many, so a bare number above it is a percentage or millicores.
const MOST_BARE_CORES = 16;

export function targetsSchema(f: Fields): Field<Targets> {
  const lag = f.convert(f.duration('The event-loop lag to stay under.'), (ms) => {
    if (ms < 1) throw new RangeError('It must be at least 1ms.');
    return ms;
  });
  const targets = f.section('What the process is held to.', {
    eventLoopLag: f.optional(lag),
    cpu: f.optional(f.scalar("Cores, or a share of the container's.", parseCpu, { examples: ['600m', '85%'] })),
    memory: f.optional(
      f.scalar("A size, or a share of the heap limit and the container's. Default: 85%.", parseMemory, {
        examples: ['85%', '512MiB'],
      }),
    ),
  });
  return f.convert(targets, ({ eventLoopLag, cpu, memory = DEFAULT_POLICY.targets.memory }) => ({
    eventLoopLagMs: eventLoopLag,
    cpu,
    memory,
  }));
}

function parseCpu(value: unknown): Targets['cpu'] {
  if (isPercentage(value)) return { share: parseShare(value) };
  if (Number(value) > MOST_BARE_CORES) throw new RangeError(`${quote(value)} needs a unit: %, m or cores.`);
  return { cores: parseCores(value) };
}

function parseMemory(value: unknown): Targets['memory'] {
  if (isPercentage(value) || Number(value) <= 1) return { share: parseShare(value) };
  const bytes = parseBytes(value);
  if (bytes < LEAST_MEMORY_BYTES) throw new RangeError(`${quote(value)} is under 16MB. Write it like 512MiB or 85%.`);
  return { bytes };
}

function isPercentage(value: unknown): boolean {
  return /%|percent/i.test(String(value).normalize('NFKC'));
}
