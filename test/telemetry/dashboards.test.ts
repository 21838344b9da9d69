import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { runLoad } from '../../src/cli/load/open-loop.ts';
import { root } from '../support/process.ts';
import { findProgram } from '../support/programs.ts';
import { findRedis, freePort, startRedis } from '../support/redis.ts';
import { eventually, here, send, startPrometheus, startWithAdmin } from './support.ts';

const prometheus = findProgram('prometheus', { suites: 'the dashboard tests' });
const redisServer = findRedis('the dashboard tests');
const read = (file) => readFileSync(join(root, file), 'utf8');
const dashboard = JSON.parse(read('dashboards/grafana.json'));
const [{ rules }] = parse(read('dashboards/alerts.yaml')).groups;
const example = parse(read('examples/monitoring/spillway.yaml'));

test('grafana.json is what its generator prints', () => {
  expect(dashboard).toEqual(JSON.parse(execFileSync(process.execPath, [join(root, 'dashboards/generate.mjs')])));
});

test('a figure that shows names has a named series for when all is calm', () => {
  const figures = dashboard.panels.filter(({ options }) => options?.textMode === 'name');
  expect(figures.map(({ targets }) => targets.at(-1).legendFormat)).toEqual(['Not shedding', 'No agent']);
});

test('limits and targets are dashed, and refusals by a rate limit are not', () => {
  const [{ matcher }] = dashboard.panels.find(({ type }) => type === 'timeseries').fieldConfig.overrides;
  const dashed = new RegExp(matcher.options.slice(1, -1));
  const legends = ['/reports limit', 'target', 'low cpu (shadow)', 'low rate-limit', 'low served'];
  expect(legends.filter((legend) => dashed.test(legend))).toEqual(legends.slice(0, 3));
});

test('every alert links to its entry in the runbook', () => {
  const entries = read('docs/runbook.md').match(/(?<=^## )Spillway\w+$/gm);
  expect(entries).toEqual(rules.map(({ alert }) => alert));
  expect(rules.map(({ annotations }) => annotations.runbook)).toEqual(
    entries.map((name) => `docs/runbook.md#${name.toLowerCase()}`),
  );
});

function startShop(policy, { env, preload } = {}) {
  const options = { policy: { ...example, admin: { port: 0 }, ...policy }, env: { PORT: '0', ...env }, preload };
  return startWithAdmin(join(root, 'examples/monitoring/server.js'), options);
}

/** Offers the load until the test ends. */
function keepLoading(app, ratePerSecond, mix) {
  const stop = new AbortController();
  const load = runLoad({
    url: app.url,
    ratePerSecond,
    mix,
    durationMs: 60_000,
    timeoutMs: 30_000,
    signal: stop.signal,
  }).catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  onTestFinished(() => (stop.abort(), load));
}

test.skipIf(!prometheus || !redisServer)(
  'in a real Prometheus, every panel has data and every alert fires for an overloaded shop, and none for a calm one',
  async () => {
    const redis = await startRedis(redisServer);
    onTestFinished(() => redis.stop());
    const shared = { name: 'fleet', match: '/products/**', allow: '1000/s', shared: true };
    const [overloaded, shadow, limited, crowded, calm] = await Promise.all([
      startShop(
        {
          // A small allowance of CPU makes a light load an overload, on any machine.
          targets: { cpu: '300m', eventLoopLag: '50ms' },
          queue: { maxWait: '300ms' },
          redis: redis.url,
          limits: [...example.limits, shared],
        },
        {
          env: { PAYMENTS: 'down' },
          preload: ['--require', 'spillway/register', '--import', here('apps/faulty-classifier.mjs')],
        },
      ),
      startShop({ mode: 'shadow', targets: { memory: '32MiB' } }),
      startShop({ routes: [{ match: '/reports', whenBusy: 'degrade', maxConcurrency: 1 }] }),
      startShop({ connections: { max: 1 } }),
      startShop(),
    ]);
    const jobs = { shop: [overloaded, shadow, limited, crowded], calm: [calm] };
    const config = {
      ...parse(read('examples/monitoring/prometheus.yaml')),
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [join(root, 'dashboards/alerts.yaml')],
      scrape_configs: Object.entries(jobs).map(([job_name, apps]) => ({
        job_name,
        static_configs: [{ targets: apps.map(({ admin }) => new URL(admin).host) }],
      })),
    };
    const api = await startPrometheus(prometheus, config, await freePort());

    await send(`${overloaded.url}/fault`);
    // A name that would end its label early, if it were not escaped, fails the whole scrape.
    await send(calm.url, { path: '/a"b\\c{d}' });
    await send(`${overloaded.url}/products/1`);
    await redis.kill();
    const login = { name: 'login', method: 'POST', path: '/login' };
    keepLoading(calm, 10, [{ name: 'products', share: 1, path: '/products/1' }]);
    keepLoading(limited, 80, [
      { ...login, share: 0.5 },
      { name: 'checkout', share: 0.1, method: 'POST', path: '/checkout' },
      { name: 'reports', share: 0.4, path: '/reports' },
    ]);
    keepLoading(shadow, 15, [{ ...login, share: 1 }]);
    keepLoading(overloaded, 250, [
      { name: 'checkout', share: 0.8, method: 'POST', path: '/checkout' },
      { name: 'search', share: 0.2, path: '/search' },
    ]);
    const sockets = [];
    const crowding = setInterval(() => sockets.push(connect(crowded.port, '127.0.0.1').on('error', () => {})), 250);
    onTestFinished(() => (clearInterval(crowding), sockets.forEach((socket) => socket.destroy())));

    // What a panel says in the absence of data is asked of a job that does not exist.
    const jobFor = (expr) => (expr.includes('absent(') ? 'none' : 'shop');
    const fill = (expr) =>
      expr.replaceAll('$job', jobFor(expr)).replaceAll('$instance', '.*').replaceAll('$__rate_interval', '1m');
    const waiting = new Set(dashboard.panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => fill(expr))));
    for (const { query } of dashboard.templating.list.filter(({ type }) => type === 'query')) {
      waiting.add(fill(/^label_values\((.*), \w+\)$/.exec(query)[1]));
    }
    expect(waiting.size).toBeGreaterThan(40);
    const silent = new Set(rules.map(({ alert }) => alert));
    await eventually(async () => {
      for (const query of waiting) {
        const { result } = await api('query', { query });
        if (result.some(({ value }) => Number.isFinite(Number(value[1])))) waiting.delete(query);
      }
      // Pending counts: the test does not wait for the minutes in each rule's `for`.
      const { alerts } = await api('alerts');
      for (const { labels, annotations } of alerts) {
        if (labels.job === 'shop' && !/error expanding|no value|  /.test(annotations.summary))
          silent.delete(labels.alertname);
      }
      expect([...waiting, ...silent]).toEqual([]);
    });
    // Each job is scraped at its own instants, and a rate needs two samples.
    await eventually(async () => {
      const calmOffers = await api('query', { query: 'rate(spillway_request_offered_total{job="calm"}[1m]) > 0' });
      expect(calmOffers.result).not.toEqual([]);
    });
    expect((await api('query', { query: 'ALERTS{job="calm"}' })).result).toEqual([]);
  },
);
