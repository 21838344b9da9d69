import { once } from 'node:events';
import http from 'node:http';
import { expect, onTestFinished, vi } from 'vitest';
import { exclude } from '../../src/platform/own-servers.ts';
import { start } from '../../src/index.ts';

export const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });
export const failure = (promise) =>
  promise.then(
    () => expect.unreachable('It succeeded'),
    (error) => error,
  );

/** Runs an agent in this process until the test ends. */
export function startAgent(policy = {}) {
  const quiet = { log: { level: 'silent' } };
  const agent = start({ policy: { ...quiet, ...policy } });
  onTestFinished(() => {
    const { faults } = agent.snapshot();
    agent.stop();
    expect(faults).toEqual(running.expectedFaults);
  });
  const running = {
    expectedFaults: agent.snapshot().faults,
    snapshot: agent.snapshot,
    update: (next) => agent.update({ ...quiet, ...next }),
    /** The gate of the one guard or host that has a `maxConcurrency`. */
    gate: () => agent.snapshot().gates.find((gate) => gate.kind === 'work'),
  };
  return running;
}

/**
 * A host that the agent does not protect. `/hold` waits for `release()`, `/endless` never finishes its body,
 * `/503?retry-after=2` answers with that status and those headers, and anything else with 200.
 */
export async function startHost(createServer = http.createServer) {
  const requests = [];
  const held = [];
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://host');
    const seen = { path: pathname, headers: request.headers, body: '', at: performance.now() };
    requests.push(seen);
    request.on('data', (part) => (seen.body += part));
    request.on('end', () => {
      if (pathname === '/hold') held.push(response);
      else if (pathname === '/endless') response.write('more');
      else response.writeHead(Number(pathname.slice(1)) || 200, Object.fromEntries(searchParams)).end('ok');
    });
  });
  exclude(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const host = `127.0.0.1:${server.address().port}`;
  return {
    host,
    url: `http://${host}`,
    requests,
    stop,
    paths: () => requests.map((request) => request.path),
    holding: () => until(() => expect(held.length).toBeGreaterThan(0)),
    release: () => held.splice(0).forEach((response) => response.end('ok')),
  };
}
