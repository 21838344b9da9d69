// With each library, queues two low queries and a critical one at a full pool, and prints what happened.
const { setTimeout: sleep } = require('node:timers/promises');
const drivers = require('../drivers/all.cjs');

const NO_AGENT = { resources: () => [], asPriority: (_, task) => task() };

module.exports = async function overtake(load, prepare) {
  const { agent = NO_AGENT, spans = [] } = globalThis;
  const urls = JSON.parse(process.env.URLS);
  const report = {};
  for (const driver of drivers.filter(({ server }) => urls[server])) {
    const before = agent.resources().length;
    const resources = () => agent.resources().slice(before);
    const pool = driver.open(await load(driver.module), { url: urls[driver.server], size: 1 });
    prepare?.(pool.subject, driver);
    const held = await pool.hold();
    const served = [];
    const calls = ['low', 'low', 'critical'].map((priority) =>
      agent.asPriority(priority, () => pool.query().then(() => served.push(priority))),
    );
    while (resources().length > 0 && resources()[0].waiting < 3) await sleep(1);
    const whileFull = resources();
    held.release();
    await Promise.all(calls);
    await pool.end();
    report[driver.module] = { served, whileFull, spans: spans.splice(0) };
  }
  console.log(`report ${JSON.stringify(report)}`);
};
