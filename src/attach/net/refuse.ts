import type { Socket } from 'node:net';
import type { Clock } from '../../base/clock.ts';
import { peerAddress } from '../../base/peer.ts';
import type { Refusal } from '../../base/refusal.ts';
import { refusalAnswer } from '../answer.ts';
import { answerAndClose, LINGER_MS } from '../last-answer.ts';
import { HeldSocket } from './hold.ts';
import type { Arrival } from './intercept.ts';

/** Answering takes a descriptor beyond `max`, so it is bounded in number and time. */
const MOST_LINGERING = 256;
const FIRST_BYTES_MS = 250;

/** Closes refused connections: with a 503 where the client speaks HTTP/1 and no handshake is needed, else with a reset. */
export class Refuser {
  readonly #lingering = new Set<Socket>();
  readonly #clock: Clock;
  readonly #isProbe: (held: HeldSocket) => boolean;

  constructor(clock: Clock, isProbe: (held: HeldSocket) => boolean) {
    this.#clock = clock;
    this.#isProbe = isProbe;
  }

  /** Refused connections that are still open. A server stops counting a socket before it emits `close`. */
  get lingering(): number {
    let count = 0;
    for (const socket of this.#lingering) if (!socket.destroyed) count++;
    return count;
  }

  /** Calls `decided` with false if the connection turns out to carry a health probe, which is then served. */
  refuse(arrival: Arrival, refusal: Refusal, decided: (refused: boolean) => void, held?: HeldSocket): void {
    const { kind, socket } = arrival;
    if (kind === 'tls' || kind === 'raw' || this.#lingering.size >= MOST_LINGERING || socket.destroyed) {
      held?.discard();
      reset(socket);
      return decided(true);
    }
    const holder = held ?? new HeldSocket(socket);
    let cancelTimer = (): void => {};
    this.#lingering.add(socket);
    socket.once('close', () => {
      this.#lingering.delete(socket);
      cancelTimer();
    });

    const answer = (): void => {
      cancelTimer();
      const isProbe = kind === 'http' && !socket.destroyed && this.#isProbe(holder);
      decided(!isProbe);
      if (isProbe) {
        cancelTimer = this.#clock.after(LINGER_MS, () => socket.destroy());
        holder.release();
        arrival.deliver();
        return;
      }
      holder.discard();
      if (kind === 'http' && holder.bytes === 0) reset(socket);
      else answerAndClose(socket, refusalAnswer(refusal));
    };
    if (kind === 'upgrade' || holder.bytes > 0) return answer();
    holder.onChange = answer;
    cancelTimer = this.#clock.after(FIRST_BYTES_MS, answer);
  }
}

/** A clean close would tell a client that only sends that its bytes were taken. Unix sockets cannot be reset. */
function reset(socket: Socket): void {
  if (peerAddress(socket) === undefined || 'encrypted' in socket) socket.destroy();
  else socket.resetAndDestroy();
}
