import { formatPercent, measureThroughput } from '../support/load.mjs';
import { median, short } from '../support/measure.mjs';
import { publishTable } from '../support/publish.mjs';
import { withServer } from '../support/server.mjs';
import { importSource } from '../support/source.mjs';

const SELECT = new URL('select.mjs', import.meta.url);
const [PAIRS, ROUNDS] = short ? [1, 2] : [5, 8];
const ROUND_MS = 300;

/** Two servers take short turns, so that a drifting machine favours neither. Gives the rates of each round. */
function pair(env, connections) {
  const rate = async ({ url }, warmupMs = 50) =>
    (await measureThroughput({ url, connections, warmupMs, durationMs: ROUND_MS })).servedPerSecond;
  return withServer(SELECT, { env }, (bare) =>
    withServer(SELECT, { env, agent: true }, async (agent) => {
      for (const server of [bare, agent]) await rate(server, short ? 500 : 1500);
      const rounds = [];
      for (let round = 0; round < ROUNDS; round++) rounds.push({ bare: await rate(bare), agent: await rate(agent) });
      return rounds;
    }),
  );
}

export async function poolThroughput() {
  const { findPostgres, startPostgres } = await importSource('cli/demo/postgres.ts');
  const database = await startPostgres(findPostgres());
  const rows = [];
  try {
    for (const connections of short ? [64] : [8, 64]) {
      const pairs = [];
      for (let count = 0; count < PAIRS; count++) pairs.push(await pair({ DATABASE_URL: database.url }, connections));
      const shares = pairs.map((rounds) => median(rounds.map(({ bare, agent }) => agent / bare)));
      rows.push({
        Connections: connections,
        'No agent, requests/s': median(pairs.flat().map(({ bare }) => bare)),
        'With the agent': formatPercent(median(shares)),
        'Least and most': `${formatPercent(Math.min(...shares))}, ${formatPercent(Math.max(...shares))}`,
      });
    }
  } finally {
    await database.stop();
  }
  publishTable('overhead-pool', '`select 1` through a pg pool of 10', rows);
}
