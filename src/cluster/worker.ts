import { backgroundClock } from '../platform/clock.ts';
import { COMMAND, EVENT, loadCluster, type Message, post, WORKERS } from './message.ts';

/** A primary that has not answered by now is taken to have no agent. It is still heard if it answers later. */
const GREETING_MS = 2000;

/** A cluster worker's line to the agent in its primary. Bodies are JSON data. It never holds the process open. */
export class PrimaryLink {
  /** Live workers, as the primary last said. It is 1 until then. */
  workers = 1;
  /** Whether the primary has an agent, or undefined while that is not yet known. */
  hasAgent: boolean | undefined;
  /** Resolves with `hasAgent` as soon as it is known. */
  readonly greeted: Promise<boolean>;
  readonly #handlers = new Map<string, (body: never) => void>();
  readonly #questions = new Map<number, (reply: never) => void>();
  #nextId = 0;

  constructor() {
    (process as NodeJS.EventEmitter).on(EVENT, (message: Message) => {
      if (message.cmd === COMMAND) this.#receive(message);
    });
    this.greeted = new Promise((resolve) => {
      // A boot that blocks this process runs the timer before the answer is read, so read first.
      const cancel = backgroundClock.after(GREETING_MS, () => setImmediate(() => resolve((this.hasAgent ??= false))));
      this.on(WORKERS, (count: number) => {
        this.workers = count;
        cancel();
        resolve((this.hasAgent = true));
      });
    });
    this.send(WORKERS);
  }

  get connected(): boolean {
    return process.connected;
  }

  send(topic: string, body?: unknown): void {
    post(process, topic, body);
  }

  /** It never settles if the primary has no agent, so set a deadline and stop asking once `hasAgent` is false. */
  ask<Reply>(topic: string, body: unknown): Promise<Reply> {
    return new Promise((resolve) => {
      this.#questions.set(++this.#nextId, resolve);
      post(process, topic, body, this.#nextId);
    });
  }

  /** Sets the one handler of what the primary tells on a topic. It must not throw. */
  on(topic: string, handler: (body: never) => void): void {
    this.#handlers.set(topic, handler);
  }

  #receive({ topic, body, id }: Message): void {
    if (id === undefined) return this.#handlers.get(topic)?.(body as never);
    this.#questions.get(id)?.(body as never);
    this.#questions.delete(id);
  }
}

let link: PrimaryLink | undefined;
let looked = false;

/** The link of this process, made at first use, or undefined when it is not a cluster worker. */
export function primaryLink(): PrimaryLink | undefined {
  if (!looked && process.send && loadCluster().isWorker) link = new PrimaryLink();
  looked = true;
  return link;
}

/** It is 1 outside a cluster, and when the primary has no agent. */
export function workerCount(): number {
  return primaryLink()?.workers ?? 1;
}
