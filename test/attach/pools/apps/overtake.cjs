// With each library, two low requests and then a critical one meet a full pool. Prints what happened.
const { once } = require('node:events');
const { createServer, get } = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');
const drivers = require('../drivers/all.cjs');

// A path keeps the package out of a bundle. Without one there is no agent.
const spillway = process.env.SPILLWAY_PATH && require(process.env.SPILLWAY_PATH);
const snapshot = () => (spillway ? spillway.start().snapshot() : { resources: [] });
const busyPools = () => snapshot().resources.filter(({ kind, inUse }) => kind === 'pool' && inUse > 0);

module.exports = async function overtake(load) {
  const urls = JSON.parse(process.env.URLS);
  const libraries = new Map();
  for (const driver of drivers) if (urls[driver.server]) libraries.set(driver, await load(driver.module));
  const server = createServer((_, response) => server.emit('admitted', response)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const report = {};
  for (const [driver, library] of libraries) {
    const pool = driver.open(library, { url: urls[driver.server], size: 1 });
    if (process.env.WATCH && pool.subject) spillway.watchPool(pool.subject, { name: `my ${driver.name}` });
    report[driver.name] = { ...(await race(server, pool)), spans: globalThis.spans?.splice(0) };
  }
  server.close();
  console.log(`report ${JSON.stringify({ ...report, leftBusy: busyPools(), faults: snapshot().faults })}`);
};

async function race(server, pool) {
  const served = [];
  const answers = [];
  let begin;
  const begun = new Promise((resolve) => (begin = resolve));
  // All three are let in before the pool fills, so that none is held at the door.
  for (const priority of ['low', 'low', 'critical']) {
    await new Promise((admitted) => {
      server.once('admitted', async (response) => {
        admitted();
        await begun;
        await pool.query();
        served.push(priority);
        response.end();
      });
      const request = get(`http://127.0.0.1:${server.address().port}/${priority}`, { agent: false });
      answers.push(once(request, 'response').then(([response]) => response.resume()));
    });
  }
  const held = await pool.hold();
  begin();
  while (busyPools()[0]?.queued < 3) await sleep(1);
  const whileFull = busyPools();
  held.release();
  await Promise.all(answers);
  await pool.end();
  return { served, whileFull };
}
