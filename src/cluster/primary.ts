// The primary's side: who its workers are, and what it does with their messages.
import { guarded, type Reporter } from '../base/reporter.ts';
import { loadCluster } from './ipc.ts';
import { type AcceptedLine, ENDED, type Greeting, type Message, type Post, WORKERS } from './message.ts';

export interface Worker extends Greeting {
  /** No other worker has had it. */
  readonly key: number;
  /** It is the primary's own thread. */
  readonly isSelf: boolean;
}

/** What it returns is the reply, when the worker asked for one. */
export type WorkerHandler = (body: never, worker: Worker) => unknown;

const handlers = new Map<string, WorkerHandler>();
const workers = new Map<Worker, (topic: string, body: unknown) => void>();
const listeners = new Set<() => void>();
let lastKey = 0;
let shared = false;

/** Sets the one handler of a topic. */
export function onWorkerMessage(topic: string, handler: WorkerHandler): void {
  handlers.set(topic, handler);
}

/** Sends JSON data to every worker that has used `primaryLink()`. */
export function tellWorkers(topic: string, body: unknown): void {
  for (const tell of workers.values()) tell(topic, body);
}

export function connectedWorkers(): Worker[] {
  return [...workers.keys()];
}

/** Whether a worker has ever served. From then on, the primary's own traffic must count with theirs. */
export function hasHadWorkers(): boolean {
  return shared;
}

/** Calls `listener` when that becomes so. Returns its remover. */
export function onFirstWorker(listener: () => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Takes the line of one process, or of one thread with no agent above it. `ownThread` is set on the primary's own. */
export function acceptLine(post: Post, reporter: Reporter, ownThread?: number): AcceptedLine {
  const byThread = new Map<number, Worker>();

  function welcome(greeting: Greeting, thread: number): void {
    const worker = Object.assign(byThread.get(thread) ?? { key: ++lastKey, isSelf: thread === ownThread }, greeting);
    byThread.set(thread, worker);
    workers.set(worker, (topic, body) => post({ topic, body, thread }));
    announceCount();
    if (shared || worker.isSelf || !worker.serves) return;
    shared = true;
    for (const listener of listeners) listener();
  }

  function dismiss(thread: number): void {
    workers.delete(byThread.get(thread)!);
    if (byThread.delete(thread)) announceCount();
  }

  function handle({ topic, body, thread }: Message): unknown {
    if (topic === WORKERS) return welcome(body as Greeting, thread);
    if (topic === ENDED) return dismiss(thread);
    return handlers.get(topic)?.(body as never, byThread.get(thread)!);
  }

  return {
    receive(message) {
      const { topic, id, thread } = message;
      // It was meant for an earlier primary. The worker will greet this one, and say it again.
      if (topic !== WORKERS && !byThread.has(thread)) return;
      const body = guarded(reporter, 'cluster', () => handle(message));
      if (id !== undefined) post({ topic, body, id, thread });
    },
    close() {
      for (const thread of byThread.keys()) dismiss(thread);
    },
  };
}

function announceCount(): void {
  // A cluster's workers that are still booting count too, so that the first one up does not take everyone's share.
  const forked = Object.values(loadCluster().workers ?? {}).filter((worker) => worker?.isConnected());
  // A cluster's primary that runs its workers' code makes their limiters too, but takes no traffic.
  const serving = connectedWorkers().filter(({ serves, isSelf }) => serves && !(isSelf && forked.length > 0));
  tellWorkers(WORKERS, Math.max(1, forked.length, serving.length));
}
