export type Cell = string | number | undefined;

/** Three significant digits, but never fewer than the whole part. A dash stands for no value. */
export function formatNumber(value: number): string {
  if (!Number.isFinite(value)) return '-';
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

/** Rounds down, so that 100% and 99.9% are never claimed for less. */
export function formatPercent(share: number): string {
  return Number.isFinite(share) ? `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(1)}%` : '-';
}

/** A Markdown table that also reads well in a terminal. The rows' keys are its headings. */
export function formatTable(rows: readonly Readonly<Record<string, Cell>>[]): string {
  const headings = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const columns = headings.map((heading) => {
    const cells = rows.map(({ [heading]: cell = '' }) => (typeof cell === 'number' ? formatNumber(cell) : cell));
    const width = Math.max(3, heading.length, ...cells.map((cell) => cell.length));
    const numeric = cells.every((cell) => /^([-+]?\d|-?$)/.test(cell));
    const rule = numeric ? `${'-'.repeat(width - 1)}:` : '-'.repeat(width);
    return [heading, rule, ...cells].map((cell) => (numeric ? cell.padStart(width) : cell.padEnd(width)));
  });
  const line = (index: number): string => `| ${columns.map((column) => column[index]).join(' | ')} |`;
  return Array.from({ length: rows.length + 2 }, (_, index) => line(index)).join('\n');
}
