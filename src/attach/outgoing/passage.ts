import type { Call } from '../../outbound/call.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import { backgroundClock } from '../../platform/clock.ts';
import type { Lease } from '../pools/queues.ts';
import type { Destination } from './destinations.ts';

type Ending = Parameters<Lease['release']>[0];

/** A request that is still being written after this long is a stream, or forgotten, and says nothing of its host. */
const UPLOAD_MS = 1000;

/**
 * What one request holds, whatever its client: first a listed host's `Call`, then a lease of its destination.
 * Either may be missing. The call and a host's lease end at the response's head, so that a body that is never read
 * holds no slot. A pool's lease lasts for as long as the request has the socket.
 */
export class Passage {
  readonly call: Call | undefined;
  readonly #destination: Destination | undefined;
  #lease: Lease | undefined;
  /** How the lease ends if nothing more goes wrong. */
  #ending: Ending = 'ignored';
  #isUploading: (() => boolean) | undefined;
  #wasSlowUpload = false;
  #hadRoom = false;

  constructor(call: Call | undefined, destination: Destination | undefined) {
    this.call = call;
    this.#destination = destination;
    if (!call?.waiting) this.#acquire();
  }

  get waiting(): boolean {
    return this.call?.waiting === true || this.#lease?.waiting === true;
  }

  /** Whether it waits though its client has a socket for it, so that without the agent its timeouts would be running. */
  get wouldBeUnderWay(): boolean {
    return (this.#destination?.kind === 'host' || this.#hadRoom) && this.waiting;
  }

  /** Only while `waiting`. `task` runs once the request may be sent or has been refused, unless it ends first. */
  whenDecided(task: () => void): void {
    if (this.#lease) return this.#lease.whenGranted(task);
    this.call!.whenDecided(() => {
      this.#acquire();
      if (this.#lease?.waiting) this.#lease.whenGranted(task);
      else task();
    });
  }

  /** Goes on without a lease. False if a listed host's rules still hold the request, since those are not waived. */
  leaveQueue(): boolean {
    if (this.#lease?.waiting) this.#release('ignored');
    return !this.call?.waiting;
  }

  /** Says that the body is written at the caller's pace, for as long as `isUploading` says so. */
  uploads(isUploading: () => boolean): void {
    if (this.call) this.call.uploading = isUploading;
    if (!this.#lease) return;
    this.#isUploading = isUploading;
    backgroundClock.after(UPLOAD_MS, () => {
      if (!this.#isUploading?.()) return;
      this.#wasSlowUpload = true;
      if (this.#destination!.kind === 'host') this.#release('ignored');
    });
  }

  /** The head of the final response has come. */
  answered(status: number, retryAfter: unknown): void {
    this.call?.answered(status, retryAfter);
    if (status >= 500 || status === 429) this.#ending = 'failure';
    else if (!this.#wasSlowUpload && !this.#isUploading?.()) this.#ending = 'success';
    if (this.#destination?.kind === 'host') this.completed();
  }

  /** The socket now belongs to another protocol, and has left its pool. */
  upgraded(): void {
    this.call?.finish('success');
    this.#release('ignored');
  }

  /** The whole response has come. */
  completed(): void {
    this.#release(this.#ending);
  }

  /** The request has ended early, waiting or running. */
  failed(outcome: Outcome): void {
    this.call?.finish(outcome);
    // Clients often drop the body of an error, which is still an error.
    this.#release(outcome === 'abandoned' && this.#ending !== 'failure' ? 'ignored' : 'failure');
  }

  #acquire(): void {
    const destination = this.#destination;
    if (!destination || this.call?.refusal) return;
    this.#hadRoom = destination.calls++ < destination.queue.size;
    this.#lease = destination.queue.acquire();
  }

  #release(ending: Ending): void {
    const lease = this.#lease;
    this.#lease = this.#isUploading = undefined;
    if (!lease) return;
    this.#destination!.calls--;
    lease.release(lease.waiting ? 'ignored' : ending);
  }
}
