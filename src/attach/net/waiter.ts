import type { PacerRefusal, Waiter } from '../../queue/pacer.ts';
import { HeldSocket } from './hold.ts';
import type { Arrival } from './intercept.ts';

/** What can become of a waiting connection. */
export interface WaiterEvents {
  started(waiter: ConnectionWaiter): void;
  refused(waiter: ConnectionWaiter, reason: PacerRefusal): void;
  /** Its first bytes came, on a plain HTTP server. */
  spoke(waiter: ConnectionWaiter): void;
  /** The client has stopped sending, and may or may not still be there. */
  halfClosed(waiter: ConnectionWaiter): void;
  left(waiter: ConnectionWaiter): void;
}

/** A connection in the pacer's line. */
export class ConnectionWaiter implements Waiter {
  readonly arrival: Arrival;
  readonly arrivedAt: number;
  readonly held: HeldSocket;
  readonly #events: WaiterEvents;
  /** The pacer's timer may have been set in some request's context, which the connection must not inherit. */
  readonly #scope = new (process.getBuiltinModule('node:async_hooks').AsyncResource)('spillway');
  #hasSpoken = false;

  constructor(arrival: Arrival, arrivedAt: number, events: WaiterEvents) {
    this.arrival = arrival;
    this.arrivedAt = arrivedAt;
    this.#events = events;
    this.held = new HeldSocket(arrival.socket);
    this.held.onChange = () => this.#changed();
  }

  get closing(): boolean {
    return !this.arrival.server.listening;
  }

  start(): void {
    if (this.arrival.socket.destroyed) return this.#leave();
    this.#scope.runInAsyncScope(() => {
      this.held.release();
      this.#events.started(this);
      this.arrival.deliver();
    });
  }

  refuse(reason: PacerRefusal): void {
    this.#events.refused(this, reason);
  }

  #changed(): void {
    const { kind, socket } = this.arrival;
    if (socket.destroyed) this.#leave();
    else if (this.held.ended) {
      // Unless it sent a whole message and hung up, or its protocol half-closes, the client gave up.
      const mayBeThere =
        kind === 'raw' ? socket.allowHalfOpen || this.held.bytes > 0 : kind === 'http' && this.#hasSpoken;
      if (mayBeThere) this.#events.halfClosed(this);
      else this.#leave();
    } else if (kind === 'http' && !this.#hasSpoken) {
      this.#hasSpoken = true;
      this.#events.spoke(this);
    }
  }

  #leave(): void {
    this.held.discard();
    this.arrival.socket.destroy();
    this.#events.left(this);
  }
}
