// Services that keep up, and so must be refused nothing.
import { below, exactly, simulate } from './cases.ts';
import * as play from './scenarios.ts';
import { exponential, lognormal, steady } from './services.ts';

const NONE = { refused: exactly(0) };

for (const time of [steady, lognormal, exponential]) {
  for (const rampMs of [0, 1000, 10_000]) {
    simulate('a dependency goes from 20 to 400 ms', play.slowdown, { time, rampMs }, NONE);
  }
  const shifting = { mayMiss: time === lognormal ? 1 : 0 };
  simulate('a mix of fast and slow answers shifts', play.shiftingMix, { time }, { refused: below(0.001) }, shifting);
  simulate('traffic jumps a hundredfold', play.trafficJump, { time }, NONE);
  simulate('a boot into slow answers', play.trafficJump, { time, from: 0, to: 500, ms: 2000 }, NONE, {
    mayMiss: time === exponential ? 1 : 0,
  });
  simulate('a pool is three quarters full', play.busyPool, { time, size: 10 }, NONE);
  // Now and then chance overloads a single server for a second.
  simulate('a pool is three quarters full', play.busyPool, { time, size: 1 }, NONE, {
    mayMiss: time === steady ? 0 : 2,
  });
}
simulate('nothing is delayed when a dependency turns slow at a stroke', play.slowdown, {}, { p99: below(441.5) });

for (const rampMs of [0, 3000]) {
  simulate('a host goes from 20 to 400 ms', play.slowdown, { time: lognormal, rampMs, via: 'host' }, NONE);
}
simulate('calls to a host jump a hundredfold', play.trafficJump, { time: exponential, via: 'host' }, NONE);
for (const via of ['pool', 'host']) {
  simulate('a seen resource is three quarters full', play.busyPool, { time: exponential, via }, NONE);
}

for (const via of [undefined, 'host']) simulate('a backend works in batches', play.batchingBackend, { via }, NONE);
for (const gapMs of [500, 5000]) simulate('long polls are not marked', play.longPolls, { gapMs }, NONE);
simulate('clients leave streams', play.streamsWithLeavers, {}, NONE);

for (const ms of [0.5, 2, 50]) {
  simulate('handlers keep the loop three quarters busy', play.busyLoop, { ms }, NONE, { mayMiss: ms === 50 ? 2 : 0 });
}
for (const work of ['afterAwait', 'afterLongAwait', 'betweenAwaits']) {
  simulate('work after awaits keeps the loop busy', play.busyLoop, { work, load: 0.85 }, { ...NONE, p99: below(250) });
}
for (const time of [steady, exponential])
  simulate('background work fills the loop', play.backgroundWork, { time }, NONE);
for (const waitMs of [200, 10_000]) {
  const bars = { ...NONE, p99: below(1.1 * waitMs + 50) };
  simulate('a rush on a route that waits, beside a costly one', play.rushBesideCostlyRoute, { waitMs }, bars);
}
for (const clients of [64, 500]) simulate('closed-loop clients', play.closedLoop, { clients }, NONE);
simulate('a burst after a quiet minute', play.burst, {}, NONE);
