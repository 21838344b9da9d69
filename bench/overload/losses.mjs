// Smaller differences than these come and go between runs.
const SHARE_MARGIN = 0.02;
const LATENCY_MARGIN = 1.25;
const LATENCY_MARGIN_MS = 3;

const percent = (share) => `${Math.floor(share * 100)}%`;

/** `badness` orders the scores, and `clearlyBeats` says whether a peer's lead is more than noise. */
const MEASURES = [
  {
    name: 'goodput',
    badness: (score) => -score.goodputShare,
    clearlyBeats: (peer, ours) => peer.goodputShare > ours.goodputShare + SHARE_MARGIN,
    show: (score) => percent(score.goodputShare),
  },
  {
    name: 'critical served',
    badness: (score) => -score.criticalShare,
    clearlyBeats: (peer, ours) => peer.criticalShare > ours.criticalShare,
    show: (score) => percent(score.criticalShare),
  },
  {
    name: 'critical p99',
    badness: (score) => score.criticalP99Ms,
    // A guard that drops critical requests can look fast on the rest.
    clearlyBeats: (peer, ours) =>
      peer.criticalShare >= ours.criticalShare &&
      ours.criticalP99Ms > Math.max(peer.criticalP99Ms * LATENCY_MARGIN, peer.criticalP99Ms + LATENCY_MARGIN_MS),
    show: (score) => `${Math.round(score.criticalP99Ms)} ms`,
  },
];

/** Says where the first of `results` was beaten, and by which of the others. */
export function describeLosses([spillway, ...peers]) {
  const losses = spillway.scores.flatMap((ours, at) =>
    MEASURES.flatMap(({ name, badness, clearlyBeats, show }) => {
      const [winner] = peers
        .map((peer) => ({ ...peer.scores[at], name: peer.name }))
        .filter((peer) => clearlyBeats(peer, ours))
        .sort((a, b) => badness(a) - badness(b));
      return winner ? [`- ${ours.load}x, ${name}: ${show(ours)}, against ${show(winner)} for ${winner.name}`] : [];
    }),
  );
  return losses.length > 0
    ? `Where Spillway lost:\n\n${losses.join('\n')}`
    : 'No peer clearly beat Spillway at any load.';
}
