const MIB = 2 ** 20;
/** The largest young generation that any supported Node uses by default. */
const LARGEST_YOUNG_BYTES = 192 * MIB;

/**
 * The heap size at which the process dies. V8's own figure includes the young generation, which
 * lasting objects cannot use, so a share of it can lie beyond the real limit.
 */
export function fatalHeapBytes(reportedBytes: number, flags: string): number {
  const given = [...flags.matchAll(/--max[-_]old[-_]space[-_]size[= ](\d+)/g)].at(-1)?.[1];
  const givenBytes = Number(given) * MIB;
  if (givenBytes > 0 && givenBytes <= reportedBytes) return givenBytes;
  return reportedBytes - Math.min(LARGEST_YOUNG_BYTES, reportedBytes / 4);
}
