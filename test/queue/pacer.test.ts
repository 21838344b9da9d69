import { describe, expect, test } from 'vitest';
import { Pacer } from '../../src/queue/pacer.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function setUp(settings, pressure = () => 0) {
  const clock = new VirtualClock();
  const pacer = new Pacer(clock, pressure);
  const configure = (changes) =>
    pacer.configure({ maxWaiting: 100_000, maxWaitMs: 600_000, controller: 'aimd', ...settings, ...changes });
  configure();
  const started = [];
  const refused = [];
  let nextId = 0;
  function arrive(work = () => {}) {
    const id = nextId++;
    const start = () => {
      started.push({ id, at: clock.time });
      work();
    };
    const refuse = (reason) => refused.push({ id, reason, at: clock.time });
    const waiter = { arrivedAt: clock.time, closing: false, start, refuse };
    if (pacer.tryPass()) start();
    else pacer.enqueue(waiter);
    return waiter;
  }
  const storm = (count, work) => Array.from({ length: count }, () => arrive(work));
  const startedBetween = (from, to) => started.filter(({ at }) => at >= from && at < to).length;
  return { clock, pacer, configure, started, refused, arrive, storm, startedBetween };
}

describe('a fixed pace', () => {
  test.each([0.5, 7, 100, 1000, 20_000])('spreads a storm evenly and in order at %d/s', (perSecond) => {
    const { clock, started, storm } = setUp({ perSecond });
    const count = Math.ceil(perSecond * 4);
    storm(count);
    clock.advance(4000);
    expect(started.map(({ id }) => id)).toEqual([...Array(count).keys()]);
    for (const { id, at } of started) expect(Math.abs(at - (id * 1000) / perSecond)).toBeLessThanOrEqual(11);
    expect(clock.pending).toBe(0);
  });

  test('does not delay arrivals that are slower than it, and saves nothing up while idle', () => {
    const { clock, pacer, started, arrive, storm } = setUp({ perSecond: 100 });
    for (let count = 0; count < 50; count++, clock.advance(11)) arrive();
    expect([started.length, pacer.waiting]).toEqual([50, 0]);
    clock.advance(3_600_000);
    storm(100);
    expect(started.length).toBeLessThanOrEqual(52);
  });

  test('bounds the line in length and in time', () => {
    const { clock, started, refused, storm } = setUp({ perSecond: 10, maxWaiting: 30, maxWaitMs: 1000 });
    storm(41);
    expect(refused.map(({ reason }) => reason)).toEqual(Array(10).fill('queue-full'));
    clock.advance(1100);
    expect(started.length).toBe(11);
    expect(refused.slice(10).map(({ reason }) => reason)).toEqual(Array(20).fill('deadline'));
    expect(clock.pending).toBe(0);
  });

  test('spends no turn on a waiter that left, and serves doubtful ones last', () => {
    const { clock, pacer, started, storm } = setUp({ perSecond: 10 });
    const waiters = storm(5);
    pacer.remove(waiters[1]);
    pacer.doubt(waiters[2]);
    clock.advance(300);
    expect(started.map(({ id }) => id)).toEqual([0, 3, 4, 2]);
  });

  test('refuses those whose server closes, however slow the pace', () => {
    const { clock, refused, storm } = setUp({ perSecond: 1 / 60 });
    storm(4)[2].closing = true;
    clock.advance(100);
    expect(refused).toMatchObject([{ id: 2, reason: 'closing' }]);
  });

  test('keeps the line through a change of pace, and lets it go on request', () => {
    const { clock, pacer, configure, started, storm } = setUp({ perSecond: 1 });
    storm(500);
    configure({ perSecond: 100 });
    clock.advance(1000);
    expect(started.length).toBeGreaterThanOrEqual(100);
    expect(started.length).toBeLessThanOrEqual(103);
    pacer.releaseAll();
    configure({ perSecond: 100, maxWaitMs: 1 });
    clock.advance(1);
    expect(started.length).toBe(500);
    storm(10);
    expect(pacer.waiting).toBeGreaterThanOrEqual(8);
  });

  test('lets an exception from the app through, and carries on', () => {
    const { clock, started, arrive, storm } = setUp({ perSecond: 10 });
    arrive();
    arrive(() => {
      throw new Error('from the app');
    });
    storm(2);
    expect(() => clock.advance(1000)).toThrow('from the app');
    clock.advance(1000);
    expect(started.length).toBe(4);
  });

  test('rehearses what it would do', () => {
    const { pacer } = setUp({ perSecond: 10, maxWaiting: 3 });
    const outcomes = Array.from({ length: 5 }, () => pacer.rehearse());
    expect(outcomes).toEqual(['passed', 'delayed', 'delayed', 'delayed', 'queue-full']);
  });
});

describe.each(['aimd', 'pid'])('an automatic pace under %s', (controller) => {
  test('delays nothing while the process is healthy', () => {
    const { clock, pacer, storm } = setUp({ perSecond: 'auto', controller }, () => 0.9);
    for (let round = 0; round < 10; round++, clock.advance(100)) {
      storm(5000);
      expect(pacer.waiting).toBe(0);
    }
  });

  test.each([100, 1000, 5000])('settles near the %d/s that the process can bear, then lets go', (bearable) => {
    const world = setUp({ perSecond: 'auto', controller }, () => {
      const now = world.clock.time;
      return (world.startedBetween(now - 200, now) * 5) / bearable;
    });
    const { clock, pacer, storm, startedBetween } = world;
    for (let ms = 0; ms < 5000; ms += 10, clock.advance(10)) storm((3 * bearable) / 100);
    const perSecond = startedBetween(2000, 5000) / 3;
    expect(perSecond).toBeGreaterThan(0.75 * bearable);
    expect(perSecond).toBeLessThan(1.1 * bearable);
    clock.advance(20_000);
    storm(100);
    expect([pacer.waiting, pacer.perSecond]).toEqual([0, Infinity]);
  });

  test('keeps a trickle under pressure that connections do not cause, and recovers quickly after it', () => {
    let pressure = 5;
    const { clock, pacer, storm, startedBetween } = setUp({ perSecond: 'auto', controller }, () => pressure);
    storm(3000);
    clock.advance(3000);
    expect(startedBetween(1000, 3000)).toBeGreaterThanOrEqual(39);
    expect(startedBetween(1000, 3000)).toBeLessThanOrEqual(41);
    pressure = 0.1;
    clock.advance(2500);
    expect(pacer.waiting).toBe(0);
  });
});
