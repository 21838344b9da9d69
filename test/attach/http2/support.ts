import { once } from 'node:events';
import http2 from 'node:http2';
import { expect, onTestFinished } from 'vitest';
import { start } from '../../../src/index.ts';
import { until } from '../net/support.ts';

/** The whole agent, in this process, until the test ends. */
export function startAgent(policy = {}) {
  const agent = start({ policy: { log: { level: 'silent' }, ...policy } });
  onTestFinished(() => {
    const { faults } = agent.snapshot();
    agent.stop();
    expect(faults).toEqual({});
  });
  const total = (count) => agent.snapshot().traffic.reduce((sum, row) => sum + row[count], 0);
  const reaches = (state) => until(() => expect(agent.snapshot()).toMatchObject(state));
  return { agent, total, reaches };
}

/** Lets a test hold handlers, and release them when it likes. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

export async function connectTo(server, options) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const session = http2.connect(`${options ? 'https' : 'http'}://127.0.0.1:${port}`, options);
  onTestFinished(() => {
    session.destroy();
    server.close(() => {});
  });

  /** The stream, whose `answer` is `{ status, headers, body }` once it has closed. */
  function open(path, headers = {}, settings = {}) {
    const stream = session.request({ ':path': path, ...headers }, settings);
    const answer = { status: undefined, headers: undefined, body: '' };
    stream.on('response', (received) => Object.assign(answer, { status: received[':status'], headers: received }));
    stream.setEncoding('utf8').on('data', (part) => (answer.body += part));
    stream.on('error', () => {});
    return Object.assign(stream, { answer: new Promise((resolve) => stream.on('close', () => resolve(answer))) });
  }
  return { session, port, open, get: (path, headers) => open(path, headers).answer };
}
