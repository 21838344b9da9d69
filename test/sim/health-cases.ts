// Services that keep up, and so must be refused nothing.
import { below, exactly, simulated } from './cases.ts';
import * as play from './scenarios.ts';
import { exponential, lognormal, steady } from './services.ts';

const NONE = { refused: exactly(0) };
const TIMES = [steady, lognormal, exponential];

export const HEALTH = [
  ...TIMES.flatMap((time) => [
    ...[0, 1000, 10_000].map((rampMs) => simulated('a dependency goes from 20 to 400 ms', play.slowdown, { time, rampMs }, { refused: below(0.01) })),
    simulated('a mix of fast and slow answers shifts', play.shiftingMix, { time }, { refused: below(0.001) }),
    simulated('traffic jumps a hundredfold', play.trafficJump, { time }, NONE),
    simulated('a boot into slow answers', play.trafficJump, { time, from: 0, to: 500, ms: 2000 }, NONE),
    ...[1, 10].map((size) => simulated('a pool is three quarters full', play.busyPool, { time, size }, NONE)),
  ]),
  ...[0, 3000].map((rampMs) => simulated('a host goes from 20 to 400 ms', play.slowdown, { time: lognormal, rampMs, via: 'host' }, { refused: below(0.01) })),
  simulated('calls to a host jump a hundredfold', play.trafficJump, { time: exponential, via: 'host' }, NONE),
  ...['pool', 'host'].map((via) => simulated('a seen resource is three quarters full', play.busyPool, { time: exponential, via }, NONE)),
  simulated('nothing is delayed when a dependency turns slow at a stroke', play.slowdown, {}, { p99: below(441.5) }),
  ...[undefined, 'host'].map((via) => simulated('a backend works in batches', play.batchingBackend, { via }, NONE)),
  ...[500, 5000].map((gapMs) => simulated('long polls are not marked', play.longPolls, { gapMs }, NONE)),
  simulated('clients leave streams', play.streamsWithLeavers, {}, NONE),
  ...[0.5, 2, 50].map((ms) => simulated('handlers keep the loop three quarters busy', play.busyLoop, { ms }, NONE)),
  ...['afterAwait', 'afterLongAwait', 'betweenAwaits'].map((work) =>
    simulated('work after awaits keeps the loop busy', play.busyLoop, { work, load: 0.85 }, { ...NONE, p99: below(250) })),
  ...[steady, exponential].map((time) => simulated('background work fills the loop', play.backgroundWork, { time }, NONE)),
  ...[200, 10_000].map((waitMs) =>
    simulated('a rush on a route that waits, beside a costly one', play.rushBesideCostlyRoute, { waitMs }, { ...NONE, p99: below(1.1 * waitMs + 50) })),
  ...[64, 500].map((clients) => simulated('closed-loop clients', play.closedLoop, { clients }, NONE)),
  simulated('a burst after a quiet minute', play.burst, {}, NONE),
];
