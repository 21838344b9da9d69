import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as units from '../../src/policy/units.ts';

const { formatRate, parseBytes, parseCores, parseCount, parseDuration, parseFlag, parseRate, parseShare } = units;
const each = (groups) => groups.flatMap(([value, ...spellings]) => spellings.map((text) => [text, value]));

test.each(
  each([
    [
      { count: 5, windowMs: 60_000 },
      '5/min',
      '5 / minute',
      '5 per Minute',
      '5/m',
      '5 requests a minute',
      '5rpm',
      '5r/m',
    ],
    [
      { count: 1000, windowMs: 1000 },
      '1000/s',
      '1,000/sec',
      '1_000/s',
      '1\u00a0000 req/s',
      '1k/s',
      '1000 rps',
      '1e3/s',
    ],
    [{ count: 10, windowMs: 900_000 }, '10/15min', '10 every 15 minutes', '１０/１５min'],
    [{ count: 1, windowMs: 2_592_000_000 }, '1/30d'],
    [{ count: 1, windowMs: 2_592_000_000, period: 'month' }, '1/month', '1 per 1 Month'],
    [{ count: 1, windowMs: 2000 }, '0.5/s', '.5/s'],
    [{ count: 1100, windowMs: 5_400_000 }, '1.1k/1h30m'],
  ]),
)('the rate %s', (text, rate) => expect(parseRate(text)).toEqual(rate));

test.each(
  each([
    [20, '20ms', '20 MS', '0.02s', '20 milliseconds', 20],
    [5_400_000, '1h30m', '1h 30min', '1.5 hours', '90m'],
    [0, '0', '0s'],
  ]),
)('the duration %s', (text, ms) => expect(parseDuration(text)).toBe(ms));

test('sizes, shares, cores, counts and flags', () => {
  expect(['512MiB', '512Mi', '512 mib', '0.5GiB'].map(parseBytes)).toEqual(Array(4).fill(2 ** 29));
  expect(['2GB', '2G', '2,000 MB', 2e9].map(parseBytes)).toEqual(Array(4).fill(2e9));
  expect(['85%', '85 %', '85 percent', 0.85].map(parseShare)).toEqual(Array(4).fill(0.85));
  expect(['600m', '0.6', '0.6 cores', '600 millicores'].map(parseCores)).toEqual(Array(4).fill(0.6));
  expect(['20000', '20,000', '20k', 2e4].map((text) => parseCount(text))).toEqual(Array(4).fill(20_000));
  expect(['Yes', 'ON', true, 'no', 'False'].map(parseFlag)).toEqual([true, true, true, false, false]);
});

test.each([
  ['parseRate', '100', 'has no period'],
  ['parseRate', '0/s', 'allows nothing'],
  ['parseRate', '5/fortnight', 'is not a rate'],
  ['parseRate', '-5/s', 'is not a rate'],
  ['parseRate', '1,5/s', 'is not a rate'],
  ['parseRate', '0,500/s', 'is not a rate'],
  ['parseRate', '1.000/s', 'decimals or thousands'],
  ['parseRate', '5/0s', 'is not a rate'],
  ['parseRate', '5/60', 'is not a rate'],
  ['parseCount', '20.000', 'decimals or thousands'],
  ['parseCount', 1.5, 'is not a whole number'],
  ['parseDuration', '20', 'has no unit'],
  ['parseDuration', '1h30', 'is not a duration'],
  ['parseDuration', -1, 'is not a duration'],
  ['parseDuration', NaN, 'is not a duration'],
  ['parseShare', 85, 'is not a share'],
  ['parseBytes', '5 parsecs', 'is not a size'],
  ['parseFlag', 'maybe', 'is neither true nor false'],
])('%s refuses %s', (parser, value, cause) => expect(() => units[parser](value)).toThrow(cause));

test('a formatted rate reads back', () => {
  const rates = fc.record(
    { count: fc.integer({ min: 1 }), windowMs: fc.integer({ min: 1 }) },
    { noNullPrototype: true },
  );
  fc.assert(
    fc.property(rates, (rate) => void expect(parseRate(formatRate(rate))).toEqual(rate)),
    { seed: 1 },
  );
});

test('any input gives a finite quantity or a RangeError', () => {
  const unit = fc.constantFrom(...'0159.,-+e/ %k', 'ms', 's', 'min', 'MiB', ' per ', 'e999', '000');
  const input = fc.oneof(fc.string({ unit, maxLength: 8 }), fc.anything({ withNullPrototype: true }));
  const parser = fc.constantFrom(parseRate, parseDuration, parseBytes, parseShare, parseCores, parseCount);
  fc.assert(
    fc.property(parser, input, (parse, value) => {
      try {
        const result = parse(value);
        return (typeof result === 'number' ? [result] : Object.values(result)).every((n) => n >= 0 && n < Infinity);
      } catch (error) {
        return error instanceof RangeError;
      }
    }),
    { seed: 1, numRuns: 10_000 },
  );
});
