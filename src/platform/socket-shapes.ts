/** More than the four shapes that V8 caches for one place in the code. */
const SHAPES = 8;

/**
 * Makes accepting a connection cheaper on Node 20. Its `Socket` copies its options with a spread and then adds to
 * them, for which that V8's fast path builds new hidden classes every time. Options of many shapes switch the
 * fast path off. Call it once `Socket` has run often enough for V8 to be watching it.
 */
export function speedUpSockets(): void {
  if (!process.versions.node.startsWith('20.')) return;
  const { Socket } = process.getBuiltinModule('node:net');
  for (let shape = 0; shape < SHAPES; shape++) void new Socket({ [`shape${shape}`]: true });
}
