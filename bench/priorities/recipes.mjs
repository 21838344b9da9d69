import { join } from 'node:path';
import { formatPercent, measureThroughput, runPhases } from '../support/load.mjs';
import { short } from '../support/measure.mjs';
import { publishTable } from '../support/publish.mjs';
import { withServer } from '../support/server.mjs';
import { root } from '../support/source.mjs';

export const RECIPES_FOLDER = join(root, 'examples/recipes');
const LOAD = 3;
const USERS = 200;
const [CALM_MS, ONSET_MS, MEASURE_MS] = short ? [300, 1000, 600] : [1500, 2000, 6000];

const post = (path, body) => ({ path, body: JSON.stringify(body), headers: { 'content-type': 'application/json' } });
const shop = (checkout, products, report) => [
  { name: 'first', share: 0.1, ...checkout },
  { name: 'rest', share: 0.45, ...products },
  { name: 'rest', share: 0.45, ...report },
];
const users = (name, plan, share) =>
  Array.from({ length: USERS }, (_, user) => ({
    name,
    share: share / USERS,
    path: '/api/search',
    headers: { cookie: `sid=${plan}-${user}` },
  }));

/** `first` are the requests that must all be served. */
const RECIPES = {
  'GraphQL Yoga': {
    file: 'graphql.js',
    mix: shop(
      ...['mutation { checkout }', '{ products }', '{ salesReport }'].map((query) => post('/graphql', { query })),
    ),
  },
  tRPC: {
    file: 'trpc.js',
    mix: shop(
      post('/trpc/checkout?batch=1', {}),
      { path: '/trpc/products?batch=1&input=%7B%7D' },
      { path: '/trpc/salesReport?batch=1&input=%7B%7D' },
    ),
  },
  'Paid plan': {
    file: 'plans.js',
    mix: [...users('first', 'paid', 0.5 / LOAD), ...users('rest', 'free', 1 - 0.5 / LOAD)],
  },
};

async function overload({ file, mix }, resource) {
  const script = join(RECIPES_FOLDER, file);
  const env = { ...resource, PORT: '0' };
  const { servedPerSecond: capacity } = await withServer(script, { env }, ({ url }) =>
    measureThroughput({ url, mix, connections: 20, warmupMs: CALM_MS, durationMs: CALM_MS }),
  );
  const phases = [
    { ratePerSecond: capacity / 2, durationMs: CALM_MS },
    { ratePerSecond: LOAD * capacity, durationMs: ONSET_MS },
    { ratePerSecond: LOAD * capacity, durationMs: MEASURE_MS },
  ];
  const options = { agent: true, env: { ...env, SPILLWAY_POLICY: join(RECIPES_FOLDER, 'spillway.yaml') } };
  const [, onset, steady] = await withServer(script, options, ({ url }) => runPhases({ url, mix }, phases));
  const count = (field) => onset.kinds.first[field] + steady.kinds.first[field];
  return {
    'Capacity/s': capacity,
    'Checkouts or paid requests served': `${count('served')} of ${count('offered')}`,
    'Their p99 ms': steady.kinds.first.p99Ms,
    Goodput: formatPercent(steady.goodput / capacity),
  };
}

export async function overloadRecipes({ redis, resources }) {
  for (const plan of ['paid', 'free']) {
    const session = (user) => [`session:${plan}-${user}`, JSON.stringify({ user: `${plan}-${user}`, plan })];
    await redis.call('mset', ...Array.from({ length: USERS }, (_, user) => session(user)).flat());
  }
  const trials = Object.keys(RECIPES).flatMap((name) => Object.keys(resources).map((resource) => [name, resource]));
  const rows = [];
  for (const [name, resource] of short ? trials.slice(0, 1) : trials) {
    rows.push({ Recipe: name, 'Bound by': resource, ...(await overload(RECIPES[name], resources[resource])) });
  }
  publishTable('priorities-recipes', 'Each recipe at three times its capacity', rows, { page: 'docs/priorities.md' });
}
