import { once } from 'node:events';
import { request } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { clientOf, eventually, reasonOf } from '../e2e/support.ts';
import { HOSTS, startHost } from './hosts.mjs';
import { requireInstalled } from './support.ts';

const POLICY = {
  routes: [{ match: '/echo', maxConcurrency: 1 }],
  limits: [{ match: '/upload', allow: '1/h' }],
  queue: { maxWait: '1s' },
  admin: { port: 0 },
};
const BINARY = { 'content-type': 'application/octet-stream' };
/** Each makes Node deliver the request on another event, if the host listens for it. */
const DISGUISES = [{}, { expect: '100-continue' }, { connection: 'upgrade', upgrade: 'websocket' }];

test.for(HOSTS)('$name refuses past a limit, on every event, and goes on serving', async (host, { skip }) => {
  requireInstalled(host, skip);
  const { port, printed, output, stop } = await startHost(host, POLICY);
  onTestFinished(stop);
  const { send } = clientOf(port);
  const post = (path, headers) => send(path, { method: 'POST', headers: { ...BINARY, ...headers }, agent: false });

  expect((await post('/upload')).status).toBeOneOf([200, 201]);
  for (const headers of DISGUISES) {
    expect(await post('/upload', headers)).toMatchObject({
      status: 429,
      headers: { 'retry-after': expect.any(String) },
    });
  }

  // Each worker of a cluster has a cap of its own.
  const holders = [];
  const answer = await eventually(async () => {
    const holder = request({ host: '127.0.0.1', port, path: '/echo', method: 'POST', headers: BINARY, agent: false });
    holders.push(holder.on('error', () => {}));
    holder.write(Buffer.alloc(100_000));
    const [response] = await once(holder, 'response');
    expect(response.statusCode).toBe(503);
    return { body: (await response.toArray()).join('') };
  });
  expect(reasonOf(answer)).toBe('max-concurrency');
  for (const holder of holders) holder.end();

  expect((await send('/json')).status).toBe(200);
  const admin = await printed(/live page at (http:\S+\/),/);
  expect(await (await fetch(`${admin}metrics`)).text()).toMatch(/^spillway_request_refused_total.*rate-limit.* 3$/m);
  expect(output()).not.toMatch(/fault in/);
});
