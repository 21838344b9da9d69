import { backgroundClock } from '../platform/clock.ts';
import { CONNECTED, type Greeting, type Line, type Message, WORKERS } from './message.ts';

/** A primary that has not answered by now is taken to have no agent. It is still heard if it answers later. */
const GREETING_MS = 2000;

interface Question {
  readonly message: Message;
  readonly resolve: (reply: never) => void;
}

/** A worker's conversation with its primary, whatever carries it. Bodies are JSON data. */
export class PrimaryLink {
  /** Live workers, as the primary last said. It is 1 until then. */
  workers = 1;
  /** Whether the primary has answered, or undefined while it still may. */
  hasAgent: boolean | undefined;
  /** Resolves with `hasAgent` as soon as it is known. */
  readonly greeted: Promise<boolean>;
  readonly #line: Line;
  readonly #thread: number;
  readonly #handlers = new Map<string, (body: never) => void>();
  readonly #questions = new Map<number, Question>();
  /** What each new primary must be told, by topic. */
  readonly #declared = new Map<string, unknown>();
  #nextId = 0;

  constructor(line: Line, thread: number, greeting: Greeting) {
    this.#line = line;
    this.#thread = thread;
    this.greeted = new Promise((resolve) => {
      // A boot that blocks this process runs the timer before the answer is read, so read first.
      const cancel = backgroundClock.after(GREETING_MS, () => setImmediate(() => resolve((this.hasAgent ??= false))));
      this.on(WORKERS, (count: number) => {
        this.workers = count;
        cancel();
        resolve((this.hasAgent = true));
      });
    });
    this.on(CONNECTED, () => {
      for (const [topic, body] of this.#declared) this.send(topic, body);
      for (const { message } of this.#questions.values()) line.post(message);
    });
    this.declare(WORKERS, greeting);
  }

  get connected(): boolean {
    return this.#line.connected;
  }

  send(topic: string, body?: unknown): void {
    this.#line.post({ topic, body, thread: this.#thread });
  }

  /** Sends something that stays true, to this primary and to each that takes its place. */
  declare(topic: string, body: unknown): void {
    this.#declared.set(topic, body);
    this.send(topic, body);
  }

  /** It never settles if the primary does not answer, so set a deadline and stop asking once `hasAgent` is false. */
  ask<Reply>(topic: string, body: unknown): Promise<Reply> {
    return new Promise((resolve) => {
      const message = { topic, body, id: ++this.#nextId, thread: this.#thread };
      this.#questions.set(message.id, { message, resolve });
      this.#line.post(message);
    });
  }

  /** Sets the one handler of what the primary tells on a topic. It must not throw. */
  on(topic: string, handler: (body: never) => void): void {
    this.#handlers.set(topic, handler);
  }

  receive({ topic, body, id }: Message): void {
    if (id === undefined) return this.#handlers.get(topic)?.(body as never);
    this.#questions.get(id)?.resolve(body as never);
    this.#questions.delete(id);
  }
}
