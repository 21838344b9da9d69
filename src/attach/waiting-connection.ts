// Without the agent, a request reaches the app before anything that follows it on its connection. So while one
// waits, the connection's end is held back, and is played once the app has had the request.
import type { Socket } from 'node:net';
import { Chain, type Link } from '../base/chain.ts';
import { foregroundClock } from '../platform/clock.ts';
import { setImmediate } from '../platform/timers.ts';
import { defineMethod } from './replace-method.ts';

/** A client that leaves this soon after its request never meant to wait, or has only closed its sending side. */
const SEND_AND_CLOSE_MS = 50;
/** Time for what came before the connection's end to be played: a body, then a stream's reset. */
const DEPARTURE_TURNS = 3;
const POLL_MS = 5;

/** A request that has arrived, and that the app has not been given. */
export interface Waiter {
  /** Its place on its connection, for as long as it waits. */
  link: Link<Waiter> | undefined;
  /** Its connection has been destroyed, so it will never start. */
  drop(): void;
  /** The app is closing the connection, with `close`. Returns true to take that over. */
  postponeClose?(how: 'end' | 'destroy', close: () => void): boolean;
}

const connections = new Map<Socket, WaitingConnection>();

/** A connection, for as long as requests on it wait. */
export class WaitingConnection<W extends Waiter = Waiter> {
  /** In order of arrival. A Set's discarded tables would keep ended requests alive through young collections. */
  readonly waiters = new Chain<W>();
  /** When the client stopped sending, or failed. */
  leftAt = Infinity;
  readonly #socket: Socket;
  #held: Map<string, () => void> | undefined = undefined;

  /** All waiters on one socket are of one protocol. */
  static of<W extends Waiter>(socket: Socket): WaitingConnection<W> | undefined {
    return connections.size > 0 ? (connections.get(socket) as WaitingConnection<W> | undefined) : undefined;
  }

  constructor(socket: Socket) {
    this.#socket = socket;
    connections.set(socket, this);
    watchEnds(socket);
  }

  get first(): W | undefined {
    return this.waiters.first?.item;
  }

  add(waiter: W): void {
    waiter.link = this.waiters.push(waiter);
  }

  all(): W[] {
    const all: W[] = [];
    for (let link = this.waiters.first; link; link = link.next) all.push(link.item);
    return all;
  }

  /** Holds back the client's departure, once for each way in which it shows. */
  hold(kind: string, play: () => void): void {
    this.leftAt = Math.min(this.leftAt, foregroundClock.now());
    if (!(this.#held ??= new Map()).has(kind)) this.#held.set(kind, play);
  }

  /** Call just before the waiter is started or refused. */
  remove(waiter: W): void {
    if (!waiter.link) return;
    this.waiters.remove(waiter.link as Link<W>);
    waiter.link = undefined;
    if (this.waiters.size > 0) return;
    connections.delete(this.#socket);
    for (const play of this.#held?.values() ?? []) afterTurns(DEPARTURE_TURNS, play);
  }

  drop(): void {
    this.#held = undefined;
    for (const waiter of this.all()) {
      this.remove(waiter);
      waiter.drop();
    }
  }
}

export function afterTurns(count: number, task: () => void): void {
  setImmediate(count > 1 ? () => afterTurns(count - 1, task) : task);
}

/** Whether a client that left at `leftAt` had been waiting for an answer, or left its request unfinished. */
export function gaveUp(arrivedAt: number, leftAt: number, whole: boolean): boolean {
  return leftAt < Infinity && (!whole || leftAt - arrivedAt > SEND_AND_CLOSE_MS);
}

/** Drops the waiters of the sockets that `matches`, so that nothing keeps those from closing. */
export function dropWaiters(matches: (socket: Socket) => boolean): void {
  for (const [socket, connection] of connections) if (matches(socket)) connection.drop();
}

/** Settles once each request that waits now has been started or refused. Undefined if none waits. */
export function presentWaitersDone(): Promise<void> | undefined {
  const pending = [...connections.values()].flatMap((connection) => connection.all());
  if (pending.length === 0) return undefined;
  return new Promise((resolve) => {
    (function check(): void {
      if (pending.some(({ link }) => link)) foregroundClock.after(POLL_MS, check);
      else resolve();
    })();
  });
}

type Method = (this: Socket, ...args: unknown[]) => unknown;

const watched = new WeakSet<object>();

/** Patches the class if it can: a new property on one socket slows Node's HTTP code for all of them. */
function watchEnds(socket: Socket): void {
  const { Socket: NetSocket } = process.getBuiltinModule('node:net');
  const owner = socket instanceof NetSocket ? NetSocket.prototype : (socket as object);
  if (watched.has(owner)) return;
  watched.add(owner);
  const { push, end, destroy } = owner as Record<'push' | 'end' | 'destroy', Method>;

  defineMethod(owner, 'push', function (this: Socket, chunk: unknown, encoding: unknown) {
    const connection = chunk === null ? WaitingConnection.of(this) : undefined;
    if (!connection) return push.call(this, chunk, encoding);
    connection.hold('end', () => {
      push.call(this, null);
      this.read(0);
    });
    return false;
  });

  defineMethod(owner, 'end', function (this: Socket, ...args: unknown[]) {
    const first = WaitingConnection.of(this)?.first;
    const sendsNothing = args[0] === undefined || typeof args[0] === 'function';
    if (sendsNothing && first?.postponeClose?.('end', () => end.apply(this, args))) return this;
    return end.apply(this, args);
  });

  defineMethod(owner, 'destroy', function (this: Socket, ...args: unknown[]) {
    const connection = WaitingConnection.of(this);
    if (!connection) return destroy.apply(this, args);
    const error = args[0] as NodeJS.ErrnoException | null | undefined;
    const close = (): unknown => {
      WaitingConnection.of(this)?.drop();
      return destroy.apply(this, args);
    };
    if (error?.syscall === 'read' || error?.syscall === 'write') connection.hold('error', close);
    else if (!connection.first?.postponeClose?.('destroy', close)) close();
    return this;
  });
}
