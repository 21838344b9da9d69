// The memory ceiling against a model of V8's two generations, in virtual time.
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/base/random.ts';
import { MemoryCeiling } from '../../src/limit/memory.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const MIB = 2 ** 20;
const SEEDS = Array.from({ length: 12 }, (_, at) => at + 1);

/** Sizes are in mebibytes. What a young collection finds alive grows old, and stays until a full one. */
class Heap {
  peak = 0;
  young = 0;
  #live;
  #youngLive = new Set();

  constructor({ limit, lasting, youngSize, restless }) {
    Object.assign(this, { limit, youngSize, restless, old: lasting, fullAt: 0 });
    this.#live = lasting;
    this.#collectAll();
  }

  /** Returns the function that drops it. */
  allocate(size) {
    // Near its limit, Node 24 runs one full collection after another.
    if (this.restless && this.#live + this.youngSize > 0.85 * this.limit) this.#collectAll();
    if (this.young + size > this.youngSize) this.#collectYoung();
    const object = { size };
    this.young += size;
    this.#youngLive.add(object);
    this.peak = Math.max(this.peak, (this.#live += size));
    return () => {
      this.#youngLive.delete(object);
      this.#live -= size;
    };
  }

  #collectYoung() {
    for (const { size } of this.#youngLive) this.old += size;
    this.#youngLive.clear();
    this.young = 0;
    if (this.old > this.fullAt) this.#collectAll();
  }

  #collectAll() {
    this.#youngLive.clear();
    [this.old, this.young] = [this.#live, 0];
    this.fullAt = Math.min(2 * this.#live + 16, (this.#live + this.limit) / 2);
  }
}

/** Plays `phases` of [requests a second, seconds]. A request that has waited 300 ms is refused. */
function play(seed, collector, { limit = 256, lasting = 10, phases, request, before }) {
  const [clock, random, memory] = [new VirtualClock(), seededRandom(seed), new MemoryCeiling()];
  const heap = new Heap({ limit, lasting, ...collector });
  const waiting = [];
  const counts = { started: 0, inFlight: 0, refused: 0 };
  const reading = (usedBytes, limitBytes) => ({ usedBytes, limitBytes, targetBytes: 0.85 * limitBytes });

  function start() {
    const {
      afterMs = 0,
      size,
      holdMs,
      thenMs = 0,
    } = typeof request === 'function' ? request(heap, clock.time) : request;
    counts.started++;
    counts.inFlight++;
    clock.after(afterMs, () => {
      const drop = heap.allocate(size);
      if (holdMs === 0) drop();
      else clock.after(holdMs, drop);
    });
    clock.after(afterMs + holdMs + thenMs, () => counts.inFlight--);
  }
  function turn(arrivals) {
    const state = { heap: reading(heap.old * MIB, limit * MIB), youngBytes: heap.young * MIB };
    const total = reading(0, 2 ** 40);
    const ceiling = memory.review(clock.time, { ...state, total, bufferBytes: 0 }, counts.started, counts.inFlight);
    for (let count = 0; count < arrivals; count++) waiting.push(clock.time);
    while (waiting.length > 0 && counts.inFlight < ceiling) start(waiting.shift());
    for (; clock.time - waiting[0] > 300; waiting.shift()) counts.refused++;
    clock.advance(5);
  }

  turn(0);
  before?.(heap);
  for (const [rate, seconds] of phases) {
    for (let step = 0; step < 200 * seconds; step++) turn([...Array(20)].filter(() => random() < rate / 4000).length);
  }
  return { ...counts, peak: heap.peak };
}

describe.each([
  ['a small young generation', { youngSize: 16 }],
  ['a large one', { youngSize: 32, restless: true }],
])('with %s', (_, collector) => {
  const GARBAGE = { size: 1, holdMs: 0, thenMs: 2000 };
  const BRIEF = { size: 1, holdMs: 50, thenMs: 2000 };
  const LATE = { afterMs: 1000, size: 2, holdMs: 1000 };
  const loadsModule = (heap) => {
    heap.module ??= heap.allocate(30);
    return { size: 0.01, holdMs: 2000 };
  };
  const fillsCache = (heap) => [...Array(150)].forEach(() => heap.allocate(1));

  test.each([
    ['garbage, beside a large cache', { lasting: 170, phases: [[60, 20]], request: GARBAGE }],
    ['garbage, in a heap that is past its target', { lasting: 220, phases: [[60, 20]], request: GARBAGE }],
    [
      'garbage, beside a cache that filled after start-up',
      {
        before: fillsCache,
        phases: [
          [10, 30],
          [60, 20],
        ],
        request: GARBAGE,
      },
    ],
    ['a module that the first request loads', { lasting: 130, phases: [[60, 10]], request: loadsModule }],
  ])('nothing is refused for %s', (_, scenario) => {
    expect(Math.max(...SEEDS.map((seed) => play(seed, collector, scenario).refused))).toBe(0);
  });

  // Were these requests to hold their memory all at once, they would come close to the target.
  test.each([
    [
      'garbage that has grown old, as traffic triples once full collections have shown it',
      {
        phases: [
          [30, 5],
          [60, 60],
          [180, 10],
        ],
        request: BRIEF,
      },
    ],
    [
      'steady traffic that holds half of the room',
      {
        lasting: 25,
        phases: [
          [20, 5],
          [45, 25],
        ],
        request: { size: 2, holdMs: 1000 },
      },
    ],
  ])('under one request in a hundred is refused for %s', (_, scenario) => {
    const shares = SEEDS.map((seed) => play(seed, collector, scenario)).map(
      ({ refused, started }) => refused / started,
    );
    expect(Math.max(...shares)).toBeLessThan(0.01);
  });

  test.each([
    [
      'after a second',
      {
        phases: [
          [10, 4],
          [200, 20],
        ],
        request: LATE,
      },
    ],
    [
      'only for their last quarter',
      {
        phases: [
          [10, 8],
          [200, 20],
        ],
        request: { afterMs: 1500, size: 2, holdMs: 500 },
      },
    ],
    [
      'after a second, when traffic had stopped',
      {
        phases: [
          [10, 6],
          [0, 30],
          [300, 10],
        ],
        request: LATE,
      },
    ],
    [
      'after a second, beside a cache that filled after start-up',
      {
        limit: 300,
        before: fillsCache,
        phases: [
          [10, 20],
          [200, 30],
        ],
        request: LATE,
      },
    ],
    [
      'where they used to drop it',
      { phases: [[100, 20]], request: (_, at) => (at < 10_000 ? GARBAGE : { size: 1, holdMs: 2000 }) },
    ],
    [
      'where they used to drop it soon',
      { phases: [[100, 30]], request: (_, at) => (at < 20_000 ? BRIEF : { size: 1, holdMs: 2000 }) },
    ],
  ])('a surge of requests that hold memory %s stays within the heap', (_, scenario) => {
    const { limit = 128 } = scenario;
    const results = SEEDS.map((seed) => play(seed, collector, { limit, ...scenario }));
    expect(Math.max(...results.map(({ peak }) => peak))).toBeLessThan(limit);
    expect(Math.min(...results.map(({ peak }) => peak))).toBeGreaterThan(limit / 3);
  });
});
