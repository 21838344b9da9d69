// What it costs to find a request's route, rule and limits, and its caller, as the policy grows.
import { alternate, short, printTable } from './support/measure.mjs';
import { importSource } from './support/source.mjs';

const { Identity, loadIpaddr, loadPolicy, RouteNames, Router } = await importSource(
  'config/libraries.ts',
  'config/load.ts',
  'policy/identity.ts',
  'policy/route-names.ts',
  'policy/router.ts',
);

const REQUESTS = short ? 10_000 : 50_000;
const word = (number) => `r${[...String(number)].map((digit) => 'aeioubcdfg'[digit]).join('')}`;
// Node makes new strings for every request, so their hashes are never at hand.
const fresh = (text) => Buffer.from(text, 'latin1').toString('latin1');

function nanosecondsEach(run, requestOf) {
  const requests = Array.from({ length: REQUESTS }, (_, index) => requestOf(index));
  const startMs = performance.now();
  run(requests);
  return ((performance.now() - startMs) * 1e6) / REQUESTS;
}

function request(url, headers = {}, remoteAddress = '10.0.0.1') {
  return { method: 'GET', url: fresh(url), headers, socket: { remoteAddress } };
}

let serial = 0;
const byPath = (rule) => `GET /api/${word(rule)}/**`;
// Each case is a rule's match, and a request that only the last rule fits.
const cases = {
  'the same path': [byPath, (last) => request(`/api/${word(last)}/items`)],
  'a new query each time': [byPath, (last) => request(`/api/${word(last)}/items?page=${serial++}`)],
  'a new id each time': [byPath, (last) => request(`/api/${word(last)}/items/${serial++}`)],
  'a new slug each time': [byPath, (last) => request(`/api/${word(last)}/${word(serial++)}`)],
  'an odd spelling each time': [byPath, (last) => request(`/api/x/../${word(last)}/%41/${serial++}`)],
  'rules by host': [
    (rule) => ({ host: `${word(rule)}.example.com` }),
    (last) => request('/items', { host: fresh(`${word(last)}.example.com`) }),
  ],
  'rules by header': [
    (rule) => ({ header: { 'x-tenant': word(rule) } }),
    (last) => request('/items', { 'x-tenant': fresh(word(last)) }),
  ],
};

const rows = [];
for (const [name, [matchOf, requestOf]] of Object.entries(cases)) {
  const contender = (size) => {
    const routes = Array.from({ length: size }, (_, rule) => ({ match: matchOf(rule), priority: 'low' }));
    const router = new Router(loadPolicy({ routes }).policy, new RouteNames());
    const resolveAll = (requests) => {
      for (const each of requests) if (router.resolve(each).priority !== 'low') throw new Error(`${name} missed`);
    };
    return () => nanosecondsEach(resolveAll, () => requestOf(size - 1));
  };
  const ns = await alternate({ 1: contender(1), 10: contender(10), 1000: contender(1000), 10000: contender(10_000) });
  rows.push({
    Requests: name,
    '1 rule': ns[1],
    '10 rules': ns[10],
    '1,000 rules': ns[1000],
    '10,000 rules': ns[10_000],
    '1,000 over 10': `${(ns[1000] / ns[10]).toFixed(2)}x`,
  });
}
printTable('Matching, in nanoseconds a request', rows);

const address = (number) => `203.${(number >> 16) & 255}.${(number >> 8) & 255}.${number & 255}`;
const proxied = { trustedProxies: ['private'] };
const callers = {
  'a header': [{ caller: { header: 'x-api-key' } }, () => request('/', { 'x-api-key': fresh(`key-${serial++}`) })],
  'the same address': [{}, () => request('/')],
  'a new address each time': [{}, () => request('/', {}, fresh(address(serial++)))],
  'a new IPv6 address each time': [{}, () => request('/', {}, fresh(`2001:db8::${address(serial++)}`))],
  'behind a proxy': [proxied, (at) => request('/', { 'x-forwarded-for': fresh(address(at % 100)) })],
  'behind a proxy, new each time': [proxied, () => request('/', { 'x-forwarded-for': fresh(address(serial++)) })],
};
const callerNs = await alternate(
  Object.fromEntries(
    Object.entries(callers).map(([name, [policy, requestOf]]) => {
      const identity = new Identity(loadPolicy(policy).policy, loadIpaddr);
      return [name, () => nanosecondsEach((requests) => requests.forEach((each) => identity.caller(each)), requestOf)];
    }),
  ),
);
printTable(
  'Naming the caller',
  Object.entries(callerNs).map(([name, ns]) => ({ 'Caller known by': name, Nanoseconds: ns })),
);
