import { formatTable } from './load.mjs';

export const short = process.argv.includes('--short');

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Runs each of `{ name: (round) => figure }` once a round, reversing the order every round so that
 * a drifting machine favours none, and gives `{ name: median }`. A figure is a number or an object of numbers.
 */
export async function alternate(contenders, rounds = short ? 3 : 7) {
  const names = Object.keys(contenders);
  const figures = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) figures[name].push(await contenders[name](round));
  }
  return Object.fromEntries(names.map((name) => [name, medianFigure(figures[name])]));
}

function medianFigure(figures) {
  if (typeof figures[0] === 'number') return median(figures);
  const keys = Object.keys(figures[0]).filter((key) => typeof figures[0][key] === 'number');
  return Object.fromEntries(keys.map((key) => [key, median(figures.map((figure) => figure[key]))]));
}

/** Calls a second. `run(count)` makes `count` calls in a loop of its own, so that the compiler sees one callee. */
export async function callsPerSecond(run, durationMs = short ? 100 : 400) {
  const startMs = performance.now();
  let calls = 0;
  for (let count = 100; performance.now() - startMs < durationMs; count = Math.min(count * 2, 100_000)) {
    await run(count);
    calls += count;
  }
  return (calls * 1000) / (performance.now() - startMs);
}

/** Prints rows of `{ heading: number or text }` as a Markdown table. */
export function printTable(title, rows) {
  console.log(`\n${title}\n\n${formatTable(rows)}`);
}

/** Those of `names` that the command line asks for, or all of them. */
export function chosen(names) {
  const asked = process.argv.slice(2).filter((argument) => !argument.startsWith('--'));
  const pick = (word) => names.find((name) => name.toLowerCase() === word.toLowerCase());
  const unknown = asked.find((word) => !pick(word));
  if (unknown !== undefined) {
    console.error(`There is no "${unknown}". Choose from: ${names.join(', ')}`);
    process.exit(2);
  }
  return asked.length > 0 ? asked.map(pick) : names;
}
