import { expect, test } from 'vitest';
import { rankOf } from '../../src/base/priority.ts';
import { RateQueue } from '../../src/outbound/rate-queue.ts';
import { Pace } from '../../src/rate/pace.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

/** Ten slots a second. `log` gets a line for each call's fate. */
function setUp(wrap = (slot) => slot) {
  const clock = new VirtualClock();
  const rate = { count: 10, windowMs: 1000 };
  const pace = new Pace(rate, clock, 0);
  const queue = new RateQueue(clock);
  const log = [];
  const take = ({ granted, waitMs } = pace.reserve()) => wrap({ allowed: granted, retryAfterMs: waitMs });
  queue.setSlots({ rate, take });
  function call(name, { priority = 'normal', maxWaitMs = 1000, maxLength = 100 } = {}) {
    const proceed = (refusal) => log.push(`${name} ${refusal?.reason ?? 'goes'} at ${clock.time}`);
    const turn = { rank: rankOf(priority), proceed };
    const answer = queue.join(turn, maxWaitMs, maxLength);
    if (answer !== 'wait') proceed(answer === 'go' ? undefined : answer);
    return turn;
  }
  return { clock, queue, log, call };
}

test('calls go evenly, and an important one overtakes', () => {
  const { clock, log, call } = setUp();
  for (const name of 'abc') call(name);
  clock.advance(150);
  call('urgent', { priority: 'critical' });
  clock.advance(1000);
  expect(log).toEqual(['a goes at 0', 'b goes at 100', 'urgent goes at 200', 'c goes at 300']);
});

test('a hopeless call is refused at once, and an overtaken one when its time is up', () => {
  const { clock, log, call } = setUp();
  for (const name of 'abc') call(name, { maxWaitMs: 150 });
  call('urgent', { priority: 'critical' });
  clock.advance(1000);
  expect(log).toEqual(['a goes at 0', 'c rate-limit at 0', 'urgent goes at 100', 'b rate-limit at 150']);
});

test('a full queue gives up its least important call', () => {
  const { clock, log, call } = setUp();
  for (const name of 'abc') call(name, { maxLength: 1 });
  call('urgent', { priority: 'high', maxLength: 1 });
  clock.advance(100);
  expect(log).toEqual(['a goes at 0', 'c queue-full at 0', 'b queue-full at 0', 'urgent goes at 100']);
});

test('a call that leaves spends no slot, and leaves no timer', () => {
  const { clock, queue, log, call } = setUp();
  call('a');
  queue.leave(call('b'));
  expect(clock.pending).toBe(0);
  call('c');
  clock.advance(100);
  expect(log).toEqual(['a goes at 0', 'c goes at 100']);
});

test('slots that come from elsewhere are paced the same', async () => {
  const { clock, log, call } = setUp((slot) => Promise.resolve(slot));
  for (const name of 'abc') call(name);
  for (let step = 0; step < 5; step++) {
    await new Promise(setImmediate);
    clock.advance(100);
  }
  expect(log).toEqual(['a goes at 0', 'b goes at 100', 'c goes at 200']);
  expect(clock.pending).toBe(0);
});
