import { AsyncResource } from 'node:async_hooks';
import { once } from 'node:events';
import http from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { hookHttp } from '../../../src/attach/outgoing/http.ts';
import { hookUndici } from '../../../src/attach/outgoing/undici.ts';
import { Hosts } from '../../../src/outbound/hosts.ts';
import { workContext } from '../../../src/platform/context.ts';
import { startHost, until } from '../../outbound/support.ts';

/** First come, first served. While `paused`, every call waits. With `delaying`, each waits one turn of the loop. */
class Queues {
  active = true;
  paused = false;
  delaying = false;
  faults = [];
  reporter = { log() {}, fault: (stage, error) => this.faults.push(error) };
  opened = [];
  leases = [];

  open(name, kind, size) {
    const queue = { name, kind, size, closed: false, waiting: 0 };
    queue.acquire = () => this.#acquire(queue);
    queue.close = () => ((queue.closed = true), this.#grant());
    this.opened.push(queue);
    return queue;
  }

  resume() {
    this.paused = false;
    this.#grant();
  }

  states = () => this.leases.map((lease) => lease.state);
  /** Waits until the leases so far are in these states: `waiting`, `held`, or how they ended. */
  reach = (...states) => until(() => expect(this.states()).toEqual(states));

  #acquire(queue) {
    const lease = {
      queue,
      state: 'waiting',
      delayed: this.delaying,
      priority: workContext.getStore()?.priority,
      scope: new AsyncResource('test'),
      get waiting() {
        return lease.state === 'waiting';
      },
      whenGranted: (task) => (lease.task = task),
      release: (ending) => {
        if (lease.state !== 'waiting' && lease.state !== 'held') return;
        lease.state = ending;
        this.#grant();
      },
    };
    this.leases.push(lease);
    if (lease.delayed) setImmediate(() => ((lease.delayed = false), this.#grant()));
    this.#grant();
    return lease;
  }

  #grant() {
    for (const lease of this.leases) {
      if (!lease.waiting) continue;
      const held = this.leases.filter(({ queue, state }) => queue === lease.queue && state === 'held').length;
      if (!lease.queue.closed && (this.paused || lease.delayed || held >= lease.queue.size)) continue;
      lease.state = 'held';
      if (lease.task) lease.scope.runInAsyncScope(lease.task);
    }
  }
}

/** Hooks the clients until the test ends. `listed` maps hosts to what stands for their `Protection`. */
export function hook(settings = {}, listed = {}) {
  const queues = Object.assign(new Queues(), settings);
  const hosts = new Hosts();
  for (const [host, protection] of Object.entries(listed)) hosts.add(host, protection);
  const dependencies = { hosts: () => hosts, queues, reporter: queues.reporter };
  const unhooks = [hookHttp(dependencies), hookUndici(dependencies)];
  queues.unhook = () => unhooks.forEach((unhook) => unhook());
  onTestFinished(() => {
    queues.unhook();
    expect(queues.faults).toEqual([]);
  });
  return queues;
}

/** `startHost`, which also counts connections, accepts upgrades, and has `/reset` and `/cut` to break a response. */
export async function startUpstream(createServer = http.createServer) {
  const sockets = [];
  const host = await startHost((listener) =>
    createServer((request, response) => {
      if (request.url === '/reset') request.socket.resetAndDestroy();
      else if (request.url === '/cut') response.write('half', () => request.socket.end());
      else if (request.url === '/early') response.end('ok');
      else listener(request, response);
    })
      .on('connection', (socket) => sockets.push(socket))
      .on('upgrade', (_, socket) =>
        socket.on('error', () => {}).write('HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n'),
      ),
  );
  onTestFinished(() => sockets.forEach((socket) => socket.destroy()));
  return { ...host, sockets };
}

export const UPGRADE = { headers: { connection: 'upgrade', upgrade: 'echo' } };

/** What an app sees of a node:http request, in order, up to its `close`. */
export async function eventsOf(request) {
  const events = [];
  request.on('response', (response) => events.push(response.on('error', () => {}).resume().statusCode));
  request.on('upgrade', (response, socket) => events.push(response.statusCode) && socket.on('error', () => {}));
  request.on('error', (error) => events.push(error.code ?? error.message));
  for (const name of ['timeout', 'abort']) request.on(name, () => events.push(name));
  await new Promise((resolve) => request.on('close', resolve));
  return events;
}

/** The status and body of an undici request, or the code of its error. */
export const resultOf = (response) =>
  response.then(async ({ statusCode, body }) => `${statusCode} ${await body.text()}`).catch((e) => e.code ?? e.message);

export const headOf = async (request) => (await once(request, 'response'))[0];

/** Runs a scenario bare, hooked, and with every call made to wait. The app must see the same, and no lease be kept. */
export async function expectAsBare(scenario, endings) {
  const bare = await scenario(await startUpstream());
  for (const delaying of [false, true]) {
    const queues = hook({ delaying });
    expect(await scenario(await startUpstream())).toEqual(bare);
    await queues.reach(...endings);
    queues.unhook();
  }
  return bare;
}
