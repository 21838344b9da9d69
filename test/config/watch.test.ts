import { mkdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadPolicy } from '../../src/config/load.ts';
import { watchPolicy } from '../../src/config/watch.ts';
import { scratch } from '../support/process.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const policyOf = (name) => `routes:\n  - match: /${name}\n`;

function watching(file = join(scratch({ 'p.yaml': policyOf('first') }), 'p.yaml'), beforeWatching = () => {}) {
  const clock = new VirtualClock();
  const applied = [];
  const warnings = [];
  const apply = vi.fn(({ policy }) => applied.push(policy.routes.map(({ name }) => name).join()));
  const reporter = { log: (level, _, message) => level === 'warn' && warnings.push(message), fault: vi.fn() };
  const loaded = loadPolicy(file);
  beforeWatching(file);
  const { adopt, stop } = watchPolicy(loaded, apply, reporter, clock);
  onTestFinished(stop);
  clock.advance(1000);
  const after = (change, ms = 1500) => {
    change();
    clock.advance(ms);
  };
  return { file, clock, apply, applied, warnings, reporter, adopt, stop, after };
}

test('an edit applies within 1.5 s, and a touch does not count as one', () => {
  const { file, applied, after } = watching();
  after(() => utimesSync(file, 1, 1));
  after(() => writeFileSync(file, policyOf('other')));
  expect(applied).toEqual(['/other']);
});

test('an edit between loading and watching is not missed', () => {
  expect(watching(undefined, (file) => writeFileSync(file, policyOf('early'))).applied).toEqual(['/early']);
});

test('a policy from code outlasts a touch of the file, but not an edit', () => {
  const { file, applied, adopt, after } = watching();
  adopt(loadPolicy({ mode: 'shadow' }));
  after(() => utimesSync(file, 1, 1));
  expect(applied).toEqual([]);
  after(() => writeFileSync(file, policyOf('other')));
  expect(applied).toEqual(['/other']);
});

test('a file named in code is watched in place of the first', () => {
  const { file, applied, adopt, after } = watching();
  const second = join(scratch({ 'q.yaml': policyOf('second') }), 'q.yaml');
  adopt(loadPolicy(second));
  after(() => writeFileSync(file, policyOf('ignored')));
  after(() => writeFileSync(second, policyOf('edited')));
  expect(applied).toEqual(['/edited']);
});

test('a file replaced by rename is followed, time after time', () => {
  const { file, applied, after } = watching();
  for (const name of ['aaaaa', 'bbbbb']) {
    writeFileSync(`${file}.new`, policyOf(name));
    utimesSync(`${file}.new`, 1, 1);
    after(() => renameSync(`${file}.new`, file));
  }
  expect(applied).toEqual(['/aaaaa', '/bbbbb']);
});

test("a ConfigMap's symlink swap is followed", () => {
  const folder = scratch();
  const publish = (name) => {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, 'p.yaml'), policyOf(name));
    symlinkSync(name, join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  };
  publish('a');
  symlinkSync('..data/p.yaml', join(folder, 'p.yaml'));
  const { applied, after } = watching(join(folder, 'p.yaml'));
  for (const name of ['b', 'c']) after(() => publish(name));
  expect(applied).toEqual(['/b', '/c']);
});

test('a file caught half-written is never applied', () => {
  const whole = `${policyOf('a')}  - match: /b\n`;
  for (let phaseMs = 0; phaseMs < 1000; phaseMs += 50) {
    const { file, applied, warnings, clock, after } = watching();
    clock.advance(phaseMs);
    after(() => writeFileSync(file, ''), 200);
    after(() => writeFileSync(file, policyOf('a')), 200);
    after(() => writeFileSync(file, whole));
    expect([applied, warnings]).toEqual([['/a,/b'], []]);
  }
});

test.each([
  ['invalid', (file) => writeFileSync(file, '\nrotues: []'), 'p.yaml:2: Unknown key "rotues"'],
  ['empty', (file) => writeFileSync(file, ''), 'It is empty'],
  ['gone', (file) => rmSync(file), 'no such file'],
])('a file that is %s is reported once, and the next good one applies', (_, spoil, cause) => {
  const { file, applied, warnings, after } = watching();
  after(() => spoil(file), 60_000);
  expect([applied, warnings]).toEqual([[], [expect.stringContaining(cause)]]);
  after(() => writeFileSync(file, policyOf('mended')));
  expect(applied).toEqual(['/mended']);
});

test('a fault while applying is counted, and watching goes on until it is stopped', () => {
  const { file, apply, applied, reporter, after, stop, clock } = watching();
  apply.mockImplementationOnce(() => null.crash);
  for (const name of ['a', 'bb']) after(() => writeFileSync(file, policyOf(name)));
  expect([reporter.fault.mock.calls.length, applied]).toEqual([1, ['/bb']]);
  stop();
  expect(clock.pending).toBe(0);
});
