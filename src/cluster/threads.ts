// The line between a worker thread and the thread that started it, which passes its messages on.
// Each has a channel of its own, so the app's `message` listeners see nothing.
import type { BroadcastChannel, Worker } from 'node:worker_threads';
import { threadId } from '../platform/thread.ts';
import { CONNECTED, ENDED, type Line, type Message, type Post } from './message.ts';

export function connectToParentThread(receive: Post): Line {
  const channel = openChannel(threadId(), receive);
  return { connected: true, post: (message) => channel.postMessage(message) };
}

/** The threads that this one has started, and theirs. */
export class ChildThreads {
  readonly #channels = new Map<number, BroadcastChannel>();

  /** From now on, what they say goes to `pass`. */
  watch(pass: Post): void {
    process.getBuiltinModule('node:diagnostics_channel').subscribe('worker_threads', (announcement) => {
      const { worker } = announcement as { worker: Worker };
      const channel = openChannel(worker.threadId, (message) => {
        if (message.topic === ENDED) this.#channels.delete(message.thread);
        else this.#channels.set(message.thread, channel);
        pass(message);
      });
      // The thread is running already, and may have spoken before the channel was open.
      channel.postMessage({ topic: CONNECTED, thread: worker.threadId } satisfies Message);
      worker.once('exit', () => {
        channel.close();
        for (const [thread, itsChannel] of this.#channels) {
          if (itsChannel !== channel) continue;
          this.#channels.delete(thread);
          pass({ topic: ENDED, thread });
        }
      });
    });
  }

  deliver(message: Message): void {
    this.#channels.get(message.thread)?.postMessage(message);
  }

  /** Tells each that has spoken. */
  announceConnected(): void {
    for (const thread of this.#channels.keys()) this.deliver({ topic: CONNECTED, thread });
  }
}

function openChannel(thread: number, receive: Post): BroadcastChannel {
  const channel = new (process.getBuiltinModule('node:worker_threads').BroadcastChannel)(`spillway:thread:${thread}`);
  channel.onmessage = (event) => receive((event as { data: Message }).data);
  channel.unref();
  return channel;
}
