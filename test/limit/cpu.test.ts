import { expect, test } from 'vitest';
import { partOfTarget } from '../../src/limit/cpu.ts';

const partsOf = (uses) => {
  const total = uses.reduce((sum, use) => sum + use);
  return uses.map((use) => Number(partOfTarget(1.8, use, { count: uses.length - 1, cores: total - use }).toFixed(2)));
};

test.each([
  ['idle workers split it', [0, 0, 0, 0], [0.45, 0.45, 0.45, 0.45]],
  ['busy workers split it', [1, 1, 1, 1], [0.45, 0.45, 0.45, 0.45]],
  ['one busy worker gets what the others leave', [1, 0, 0, 0], [1.2, 0.2, 0.2, 0.2]],
  ['past it, only those above an equal share give way', [1, 0.8, 0.1, 0.1], [0.8, 0.6, 0.45, 0.45]],
])('of a target of 1.8 cores, %s', (_, uses, parts) => expect(partsOf(uses)).toEqual(parts));
