import { expect, test } from 'vitest';
import { rankOf } from '../../src/base/priority.ts';
import { CallSlot } from '../../src/engine/call-slot.ts';
import { virtualEngine } from './support.ts';

const TERMS = { priority: 'normal', rank: rankOf('normal'), deadlineAt: Infinity };

test('work that hangs while its callers wait for ever is bounded, until a call ends again', () => {
  const { clock, engine } = virtualEngine();
  const target = engine.calls.target('db', 'guard');
  const [started, refused] = [[], []];
  function call() {
    const decided = (refusal) => (refusal ? refused.push(refusal.reason) : started.push(slot));
    const slot = new CallSlot(engine.calls, target, { decided, progress: () => 'working' });
    slot.enter(TERMS, undefined);
    if (!slot.waiting) decided(slot.refusal);
    return slot;
  }
  for (let count = 0; count < 12_000; count++) call();
  expect(started.splice(0)).toHaveLength(12_000);

  clock.advance(30_000);
  expect([call().waiting, call().waiting]).toEqual([false, true]);
  for (let count = 0; count < 1000; count++) {
    clock.advance(10);
    call();
  }
  const gapsMs = started.slice(1).map(({ startedAt }, index) => startedAt - started[index].startedAt);
  expect(Math.min(...gapsMs)).toBeGreaterThanOrEqual(250);
  expect(Math.max(...gapsMs)).toBeLessThan(275);
  expect(new Set(refused)).toEqual(new Set(['abandoned']));
  expect(started.length + refused.length + engine.snapshot().queued).toBe(1002);
  expect(engine.snapshot().queued).toBeLessThan(100);

  started.at(-1).release('success');
  clock.advance(100);
  expect(engine.snapshot().queued).toBe(0);
  expect([call(), call()].map(({ running }) => running)).toEqual([true, true]);
});
