// The event loop is offered more than it can do.
import { above, below, exactly, simulate } from './cases.ts';
import * as play from './scenarios.ts';

const ALL = exactly(1);

for (const [load, goodput, p99, mayMiss] of [
  [{ work: 'sync' }, 0.93, 25],
  [{ work: 'afterAwait' }, 0.93, 120],
  [{ work: 'afterBriefAwait', ms: 10 }, 0.93, 400, 1],
  [{ work: 'afterAwait', cold: true }, 0.93, 150],
  [{ work: 'betweenAwaits' }, 0.93, 150],
  [{ work: 'betweenAwaits', cold: true }, 0.93, 250, 1],
  [{ work: 'sliced' }, 0.9, 200],
  [{ ms: 5, load: 8 }, 0.88, 100, 6],
  [{ load: 2, retries: 2 }, 0.85, 25, 4],
  [{ load: 1.15 }, 0.95, 25],
]) {
  const bars = { goodput: above(goodput), critical: ALL, criticalP99: below(p99), after: above(0.94) };
  simulate('an overloaded loop stays useful', play.loopOverload, load, bars, { mayMiss });
}
for (const work of ['sync', 'afterAwait']) {
  const bars = { least: above(0.5), most: below(0.7), critical: ALL };
  simulate('a CPU target of 0.6 cores holds', play.cpuTarget, { work }, bars);
}
simulate('a lag target holds', play.lagTarget, {}, { lagMs: below(4), goodput: above(0.15) });
simulate('one caller cannot take the loop', play.hog, { resource: 'loop' }, { others: ALL, othersP99: below(50) });
for (const callers of [1, 1e9]) {
  const bars = { cheap: above(0.98), costlyPerSecond: above(35) };
  simulate('a cheap route is served beside a costly one', play.cheapAndCostly, { callers }, bars);
}
