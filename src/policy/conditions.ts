// What a request's host and headers decide, once its method and path are known.
import { detach } from '../base/detach.ts';
import type { RequestFacts } from '../base/request.ts';
import type { Match } from './policy.ts';
import type { Fit, Resolution } from './precedence.ts';
import { targetHost } from './spelling.ts';
import { fitsGlob, headerText } from './text.ts';

/** Neither can be the name of a header in a policy. */
const HOST = ':host';
const PREFLIGHT = ':preflight';
const MOST_VALUES = 64;
const SPARE_VALUES_KEPT = 64;
const LONGEST_VALUE_KEPT = 128;

/** Ends a decision, and counts the steps that were made for it, so that their owner can bound them. */
export interface Outcomes {
  resolve(fits: readonly Fit[]): Resolution;
  countStep(): void;
}

/**
 * One step of a decision tree that grows as requests need it. Each step reads one header and looks its value up,
 * so a thousand rules on one header cost what one does.
 */
export class Decision {
  readonly #resolution: Resolution | undefined;
  readonly #question: Question | undefined;

  /** `names` are the conditions still to be read. */
  constructor(fits: readonly Fit[], outcomes: Outcomes, names: readonly string[]) {
    outcomes.countStep();
    const open = names.filter((name) => fits.some(({ match }) => name === PREFLIGHT || patternOf(match, name)));
    if (open.length === 0) this.#resolution = outcomes.resolve(fits);
    else this.#question = new Question(fits, outcomes, open);
  }

  for(request: RequestFacts): Resolution {
    return this.#resolution ?? (this.#question as Question).answer(request).for(request);
  }
}

/** The names of the conditions that must be read to decide among `fits`. */
export function conditionsOf(method: string, fits: readonly Fit[]): string[] {
  const names = new Set(fits.flatMap(({ match }) => Object.keys(match.header ?? {})));
  return [...(method === 'OPTIONS' ? [PREFLIGHT] : []), HOST, ...names];
}

class Question {
  readonly #name: string;
  readonly #fits: readonly Fit[];
  readonly #branch: (fits: readonly Fit[]) => Decision;
  /** Patterns without a star, by their lower case. */
  readonly #exact = new Map<string, string[]>();
  readonly #globs: { pattern: string; pieces: string[]; lowerPieces: string[] }[] = [];
  readonly #byValue = new Map<string | undefined, Decision>();
  readonly #byOutcome = new Map<string, Decision>();

  constructor(fits: readonly Fit[], outcomes: Outcomes, [name = '', ...later]: readonly string[]) {
    this.#name = name;
    this.#fits = fits;
    this.#branch = (left) => new Decision(left, outcomes, later);
    for (const pattern of new Set(fits.flatMap(({ match }) => patternOf(match, name) ?? []))) {
      const lower = pattern.toLowerCase();
      if (pattern.includes('*'))
        this.#globs.push({ pattern, pieces: pattern.split('*'), lowerPieces: lower.split('*') });
      else this.#exact.set(lower, [...(this.#exact.get(lower) ?? []), pattern]);
    }
  }

  answer(request: RequestFacts): Decision {
    const value = valueOf(request, this.#name);
    const known = this.#byValue.get(value);
    if (known !== undefined) return known;
    const decision = this.#name === PREFLIGHT ? this.#afterPreflight(value) : this.#afterValue(value);
    const hasRoom = this.#byValue.size < this.#exact.size + SPARE_VALUES_KEPT;
    if (value === undefined) this.#byValue.set(value, decision);
    else if (this.#name === PREFLIGHT || this.#exact.has(value) || (hasRoom && value.length <= LONGEST_VALUE_KEPT)) {
      this.#byValue.set(detach(value), decision);
    }
    return decision;
  }

  /** A preflight is the browser's doing, so it spends only the limits that name OPTIONS. */
  #afterPreflight(value: string | undefined): Decision {
    return this.#branch(
      this.#fits.filter(({ rule, match, excepts }) => !value || !('allow' in rule) || excepts || match.methods),
    );
  }

  #afterValue(value: string | undefined): Decision {
    const fitting = value === undefined ? new Map<string, boolean>() : this.#patternsFitting(value);
    const outcome = fitting.size === 0 ? '' : JSON.stringify([...fitting].sort());
    let decision = this.#byOutcome.get(outcome);
    if (decision === undefined) {
      const left = this.#fits.flatMap((fit) => {
        const pattern = patternOf(fit.match, this.#name);
        const sure = pattern === undefined || fitting.get(pattern);
        return sure === undefined ? [] : [{ ...fit, sure: sure && fit.sure }];
      });
      this.#byOutcome.set(outcome, (decision = this.#branch(left)));
    }
    return decision;
  }

  /** Each pattern that fits, and whether it does so surely. Another case, or one of several values, fits loosely. */
  #patternsFitting(value: string): Map<string, boolean> {
    const lower = value.toLowerCase();
    const several = lower.includes(',');
    let loose = several ? [lower, ...lower.split(',', MOST_VALUES).map((part) => part.trim())] : [lower];
    let sure = [value];
    if (this.#name === HOST) {
      loose = loose.flatMap(hostSpellings);
      sure = several ? [] : loose;
    }
    const fitting = new Map<string, boolean>();
    for (const spelling of loose) {
      for (const pattern of this.#exact.get(spelling) ?? []) fitting.set(pattern, sure.includes(pattern));
    }
    for (const { pattern, pieces, lowerPieces } of this.#globs) {
      if (sure.some((spelling) => fitsGlob(pieces, spelling))) fitting.set(pattern, true);
      else if (loose.some((spelling) => fitsGlob(lowerPieces, spelling))) fitting.set(pattern, false);
    }
    return fitting;
  }
}

function patternOf({ host, header }: Match, name: string): string | undefined {
  return name === HOST ? host : header && Object.hasOwn(header, name) ? header[name] : undefined;
}

function valueOf({ headers, url = '/' }: RequestFacts, name: string): string | undefined {
  if (name === PREFLIGHT) return headers.origin && headers['access-control-request-method'] ? 'yes' : undefined;
  if (name !== HOST) return headerText(headers[name]);
  // Frameworks differ on which of these wins, so where they disagree each counts, loosely.
  return joinHosts(joinHosts(headerText(headers.host), headerText(headers[':authority'])), targetHost(url));
}

function joinHosts(a: string | undefined, b: string | undefined): string | undefined {
  return a === undefined || b === undefined || a === b ? (a ?? b) : `${a},${b}`;
}

/** With its port and without, and without a final dot. */
function hostSpellings(host: string): string[] {
  const bare = host.replace(/\.(?=$|:)/, '');
  return [bare, bare.replace(/:\d*$/, '')];
}
