import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import { runNode } from '../support/process.ts';

export const PRELOAD = ['--require', 'spillway/register'];
export const PRELUDE = `
  const http = require('node:http');
  const { block, commands, handle, listen, notes } = require('./test/e2e/apps/handler.cjs');`;
export const SERVE = 'const server = listen(http.createServer(handle));';

/** One request at a time under /one, so that a test can make a queue without load. */
export const ONE = { match: '/one/**', maxConcurrency: 1 };
export const PATIENT = { maxWait: '50s' };
/** Whatever queues under /one is refused. */
export const HASTY = { routes: [ONE], queue: { maxWait: '100ms' } };

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const statuses = (answers) => [...new Set(answers.map(({ status }) => status))].sort();
export const reasonOf = ({ body }) => JSON.parse(body).reason;

/** Adds up one count of a snapshot's traffic, over all routes, classes and reasons. */
export function total({ traffic }, field) {
  const counts = traffic.flatMap((row) => (typeof row[field] === 'number' ? row[field] : Object.values(row[field])));
  return counts.reduce((sum, count) => sum + count, 0);
}

/** A client of a server on loopback. A request that gets no answer has status 0. */
export function clientOf(port, ca?) {
  const transport = ca ? https : http;
  const agent = new transport.Agent({ keepAlive: true, maxFreeSockets: 1024, ca });
  onTestFinished(() => agent.destroy());

  function send(path, { body, ...options } = {}) {
    const request = transport.request({ host: '127.0.0.1', port, path, agent, ...options });
    const answer = new Promise((resolve) => {
      const fail = () => resolve({ status: 0 });
      request.on('error', fail).on('response', (response) => {
        const { statusCode: status, headers } = response;
        response.toArray().then((parts) => resolve({ status, headers, body: parts.join('') }), fail);
      });
    });
    request.end(body);
    return Object.assign(answer, { leave: () => request.destroy() });
  }

  /** Writes `text` on a connection of its own. */
  function raw(text) {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    const connection = { socket, received: '' };
    socket.on('data', (part) => (connection.received += part)).write(text);
    onTestFinished(() => void socket.destroy());
    return connection;
  }

  /** Sends `paths` in turn, `gapMs` apart and whatever the answers, until `enough` says so of those so far. */
  async function flood(paths, gapMs, enough) {
    const [sent, answers] = [[], []];
    for (const endsAt = Date.now() + 20_000; !(await enough(answers, sent.length)); await sleep(gapMs)) {
      if (Date.now() > endsAt) throw new Error(`The flood had no effect. Statuses: ${statuses(answers)}`);
      const path = paths[sent.length % paths.length];
      sent.push(send(path).then((answer) => answers.push({ ...answer, path })));
    }
    await Promise.all(sent);
    return answers;
  }
  return { send, raw, flood };
}

/** Runs `source`, which has the handler's exports in scope, under the built agent. */
export async function serve({ source = SERVE, args = PRELOAD, prelude = PRELUDE, ca, ...options } = {}) {
  const process = runNode([...args, '--eval', `${prelude}\n${source}`], options);
  const port = Number((await process.printed(/^port (\d+)$/m))[1]);
  const client = clientOf(port, ca);
  const ask = async (command, argument = '') => {
    const { status, body } = await client.send(`/healthz?do=${command}&with=${argument}`, { agent: false, ca });
    if (status !== 200) throw new Error(`The probe got status ${status}:\n${process.output()}`);
    return JSON.parse(body);
  };
  let retries = 0;
  /** Under a short `maxWait`, a stall of this machine can cost any request its turn. */
  async function insist(path) {
    const answer = await client.send(path);
    if (answer.status !== 503 || reasonOf(answer) !== 'event-loop') return answer;
    retries++;
    return insist(path);
  }
  const reaches = (expected) => eventually(async () => expect(await ask('state')).toMatchObject(expected));

  return {
    ...process,
    ...client,
    port,
    ask,
    reaches,
    insist,
    retries: () => retries,
    /** Takes a slot, and returns the function that gives it back. */
    async occupy(path = '/one/held') {
      const answer = insist(`${path}?hold`);
      await reaches({ held: 1 });
      return async () => {
        await ask('release');
        expect((await answer).status).toBe(200);
      };
    },
    /** Waits until every slot has been given back, and none twice. */
    async drained() {
      await reaches({ inFlight: 0, queued: 0 });
      const state = await ask('state');
      expect(state.gates.filter((gate) => gate.inFlight !== 0 || gate.queued !== 0)).toEqual([]);
      expect(state.faults).toEqual({});
      return state;
    },
  };
}
