// Background work gives way, and classes that are named late count.
import { above, below, exactly, simulate } from './cases.ts';
import { backlog, lateClass, pauses } from './jobs.ts';

const ALL = exactly(1);
const FEW = { seeds: 6 };

for (const [resource, ms, jobMs] of [
  ['loop', 2, 10],
  ['loop', 9, 1],
  ['loop', 2, 100],
  ['afterAwait', 2, 10],
  ['pool', 20, 5],
  ['pool', 20, 50],
  ['pool', 20, 500],
]) {
  const bars = { served: ALL, jobs: above(0.75) };
  simulate('jobs take what requests leave', backlog, { resource, ms, jobMs }, bars, FEW);
}
simulate('long jobs leave room', backlog, { resource: 'pool', ms: 20, jobMs: 2000 }, { served: ALL }, FEW);
for (const [resource, ms, jobMs] of [
  ['loop', 2, 10],
  ['pool', 20, 50],
]) {
  const bars = { critical: ALL, goodput: above(0.85), done: above(5) };
  simulate('under overload jobs keep a floor', backlog, { resource, ms, jobMs, load: 3 }, bars, FEW);
}
for (const [resource, ms, jobMs] of [
  ['loop', 2, 10],
  ['loop', 9, 5],
  ['afterAwait', 2, 10],
  ['afterAwait', 5, 2],
  ['pool', 20, 50],
]) {
  const parameters = { resource, ms, jobMs, workers: 10, marked: false };
  simulate('unmarked jobs cost no request', backlog, parameters, { served: ALL }, FEW);
}
simulate('a timer blocks the loop again and again', pauses, {}, { refused: exactly(0), p99: below(600) }, FEW);

for (const [resource, ms] of [
  ['loop', 8],
  ['pool', 30],
]) {
  for (const paying of [0.3, 0.5]) {
    const bars = { critical: ALL, goodput: above(0.9), left: exactly(0), miscounted: exactly(0) };
    simulate('a class that is named late is served first', lateClass, { resource, ms, paying }, bars, FEW);
  }
}
