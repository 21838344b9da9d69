// ${NAME} and ${NAME:-default} in a policy's keys and values.
import { isMapping } from '../policy/fields.ts';
import { foldName, quote } from '../policy/wording.ts';

type Environment = Readonly<Record<string, string | undefined>>;
export type Path = readonly PropertyKey[];

/** A variable, and the folded keys that lead to it. Places in lists are left out. */
export interface VariableUse {
  readonly name: string;
  readonly keys: readonly string[];
}

/** Returns the reason, if a variable may not be used there. */
export type VariableVeto = (use: VariableUse) => string | undefined;

export const REFERENCE = /\$?\$\{[^{}\n]{0,1000}\}/g;
export const MOST_DEPTH = 16;
const MOST_VALUES = 500_000;
const SHORTEST_SECRET = 6;

/** Fills in variables after parsing, so that whatever one holds stays one value. */
export class Expansion {
  readonly problems: { path: Path; message: string }[] = [];
  readonly uses: VariableUse[] = [];
  /** What was written, by what it became. */
  readonly #written = new Map<string, string>();
  /** References in matches, by their values. */
  readonly #inMatches = new Map<string, string>();
  readonly #environment: Environment;
  readonly #veto: VariableVeto | undefined;
  #values = 0;

  constructor(environment: Environment, veto?: VariableVeto) {
    this.#veto = veto;
    this.#environment = environment;
  }

  /** Returns a copy, or throws a RangeError past the limits on size and depth, which also ends a cycle. */
  expand(value: unknown, path: Path = []): unknown {
    if (++this.#values > MOST_VALUES) throw new RangeError(`It holds more than ${MOST_VALUES} values.`);
    if (path.length > MOST_DEPTH) throw new RangeError(`It is nested more than ${MOST_DEPTH} levels deep.`);
    if (typeof value === 'string') {
      const text = this.#expandText(value, path);
      // `${NAME:-}` leaves its key out while the variable is not set.
      return text === '' && value.endsWith(':-}') ? undefined : text;
    }
    if (Array.isArray(value)) return value.map((item, index) => this.expand(item, [...path, index]));
    if (!isMapping(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [
        this.#expandText(key, [...path, key]),
        this.expand(item, [...path, key]),
      ]),
    );
  }

  /** `text` as it was before expansion. */
  written(text: string): string {
    return this.#written.get(text) ?? text;
  }

  /** `message` without what variables hold, which may be secret. It is about `subjects`: a key and its value. */
  conceal(message: string, subjects: readonly unknown[]): string {
    const [written] = subjects.flatMap((subject) => this.#written.get(subject as string) ?? []);
    if (written === undefined) return message;
    // A message shows a subject, or a piece of it, only in its first quotes.
    return message.replace(/^(Unknown key )?"(?:[^"\\]|\\.)*"/, (_, lead = 'The value of ') => lead + quote(written));
  }

  /** A rule is named after its match, and its name is shown in logs and labels. */
  concealInName<Rule extends { readonly name: string }>(rule: Rule): Rule {
    let { name } = rule;
    for (const [value, reference] of this.#inMatches) name = name.replaceAll(value, () => reference);
    return name === rule.name ? rule : { ...rule, name };
  }

  #expandText(text: string, path: Path): string {
    if (!text.includes('${')) return text;
    if (text.replace(REFERENCE, '').includes('${')) {
      this.problems.push({ path, message: 'A "${" is not closed, or has another inside it.' });
    }
    const expanded = text.replace(REFERENCE, (reference) => this.#lookUp(reference, path));
    this.#written.set(expanded, text);
    return expanded;
  }

  #mayUse(name: string, path: Path): boolean {
    const use = { name, keys: path.filter((step) => typeof step === 'string').map(foldName) };
    const message = this.#veto?.(use);
    if (message === undefined) this.uses.push(use);
    else this.problems.push({ path, message });
    return message === undefined;
  }

  #lookUp(reference: string, path: Path): string {
    if (reference.startsWith('$$')) return reference.slice(1);
    const [, name, fallback] = /^\$\{\s*(?:env:)?([a-z_]\w*)\s*(?::-(.*))?\}$/is.exec(reference) ?? [];
    if (name !== undefined && !this.#mayUse(name, path)) return '';
    const value = name !== undefined && Object.hasOwn(this.#environment, name) ? this.#environment[name] : undefined;
    const found = fallback === undefined ? value : value || fallback;
    if (value && value.length >= SHORTEST_SECRET && path.some((key) => foldName(String(key)) === 'match')) {
      this.#inMatches.set(value, `\${${name}}`);
    }
    if (found !== undefined) return found;
    const message =
      name === undefined
        ? 'A variable is written ${NAME} or ${NAME:-default}.'
        : `The variable ${name} is not set. Set it, or give a default with \${${name}:-default}.`;
    this.problems.push({ path, message });
    return '';
  }
}
