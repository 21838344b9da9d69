import { expect, test } from 'vitest';
import { clientOf, PATIENT, times } from '../e2e/support.ts';
import { startApp } from '../support/process.ts';
import { installed } from './hosts.mjs';
import { requireInstalled } from './support.ts';

const STYLES = ['close', 'stoppable', 'http-terminator', 'destroying idle sockets', 'Fastify', 'hapi'];

test.for(STYLES)('queued requests are served, and the process then ends: %s', async (name, { skip }) => {
  requireInstalled({ name, installed }, skip);
  const policy = { routes: [{ match: '/', maxConcurrency: 2 }], queue: PATIENT };
  const app = await startApp('test/hosts/heavy/shutdown.cjs', { args: [name, '10'], policy });
  const { send } = clientOf(app.port);
  const answers = await Promise.all(times(10, () => send('/')));
  expect(answers.map(({ status, body }) => `${status} ${body}`)).toEqual(times(10, () => '200 done'));
  expect(await app.exited).toBe(0);
});
