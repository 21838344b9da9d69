import { expect, test } from 'vitest';
import { parseRate } from '../../src/policy/units.ts';
import { Calendar } from '../../src/rate/calendar.ts';

const HOUR_MS = 3_600_000;
// Among them, clocks skip midnight, repeat it, go back across it, and change by half an hour.
const ZONES = [
  'UTC',
  'Europe/Paris',
  'America/Santiago',
  'America/Havana',
  'Asia/Beirut',
  'Australia/Lord_Howe',
  'Asia/Kathmandu',
  'Pacific/Kiritimati',
];
const FIELDS = {
  day: { dateStyle: 'short' },
  month: { year: 'numeric', month: 'numeric' },
  year: { year: 'numeric' },
};

test.each(ZONES.flatMap((zone) => Object.keys(FIELDS).map((period) => [period, zone])))(
  'each %s in %s ends just as its date changes',
  (period, timeZone) => {
    const calendar = new Calendar(parseRate(`1/${period}`), timeZone);
    const { format } = new Intl.DateTimeFormat('en-GB', { timeZone, ...FIELDS[period] });
    for (let now = Date.UTC(2026, 0, 9); now < Date.UTC(2028, 3);) {
      const end = calendar.endOf(now);
      expect(format(end - 1)).toBe(format(now));
      expect(format(end)).not.toBe(format(now));
      expect(end - now).toBeLessThanOrEqual(calendar.longestMs);
      expect(calendar.endOf(0)).toBeLessThan(now);
      expect(calendar.endOf(end - HOUR_MS / 2)).toBe(end);
      now = end;
    }
  },
);

test.each([
  ['1/week', 'America/New_York', '2027-03-10T12:00Z', '2027-03-15T00:00-04:00'],
  ['1/h', 'Asia/Kolkata', '2027-03-10T12:00Z', '2027-03-10T12:30Z'],
  ['1/h', 'Europe/Paris', '2027-10-31T00:30Z', '2027-10-31T01:00Z'],
  ['1/15min', undefined, '2027-03-10T12:15Z', '2027-03-10T12:30Z'],
])('%s in %s, at %s, ends at %s', (rate, timeZone, now, end) => {
  expect(new Calendar(parseRate(rate), timeZone).endOf(Date.parse(now))).toBe(Date.parse(end));
});
