// Keeps the docs current: a full run replaces its own figures there.
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { formatTable } from './load.mjs';
import { printTable, short } from './measure.mjs';
import { root } from './source.mjs';

/** False when the run is too brief or too partial to stand in the docs. */
export const publishing = !short && !process.argv.includes('--dry');

/** Prints a table and its note, and puts them between the page's `<!-- name -->` and `<!-- /name -->`. */
export function publishTable(name, title, rows, { complete = true, note, page: path = 'docs/benchmarks.md' } = {}) {
  printTable(title, rows);
  if (note) console.log(`\n${note}`);
  if (!publishing || !complete) return;
  const page = readFileSync(join(root, path), 'utf8');
  const [opening, closing] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
  const [start, end] = [page.indexOf(opening), page.indexOf(closing)];
  if (start < 0 || end < start) throw new Error(`${path} has no ${opening} ... ${closing}`);
  const machine = `Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
  const section = `${opening}\n\n${title}. ${machine}.\n\n${formatTable(rows)}\n\n${note ? `${note}\n\n` : ''}`;
  writeFileSync(join(root, path), page.slice(0, start) + section + page.slice(end));
}

export function publishChart(file, svg) {
  if (!publishing) return;
  writeFileSync(join(root, 'docs', file), svg);
  console.log(`\nPlotted in docs/${file}`);
}
