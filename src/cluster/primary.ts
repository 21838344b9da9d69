import type { ChildProcess } from 'node:child_process';
import { guarded, type Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { COMMAND, EVENT, loadCluster, type Message, post, WORKERS } from './message.ts';
import { CLAIMS, PrimaryBooks, RESET } from './primary-books.ts';

/** What it returns is the reply, when the worker asked for one. */
export type WorkerHandler = (body: never, pid: number) => unknown;

const handlers = new Map<string, WorkerHandler>();
const workers = new Set<ChildProcess>();
let serving = false;

/** Call it at preload. It only subscribes to Node's announcement of new child processes, so it costs nothing else. */
export function serveWorkers(reporter: Reporter): void {
  if (serving) return;
  serving = true;
  let books: PrimaryBooks | undefined;
  onWorkerMessage(CLAIMS, (body) => (books ??= new PrimaryBooks(backgroundClock)).claim(body));
  onWorkerMessage(RESET, (body) => books?.reset(body));
  process.getBuiltinModule('node:diagnostics_channel').subscribe('child_process', (announcement) => {
    const child = (announcement as { process: ChildProcess }).process;
    child.on(EVENT, (message: Message) => {
      if (message.cmd === COMMAND) receive(child, message, reporter);
    });
  });
}

/** Sets the one handler of a topic. */
export function onWorkerMessage(topic: string, handler: WorkerHandler): void {
  handlers.set(topic, handler);
}

/** Sends JSON data to every worker that has used `primaryLink()`. */
export function tellWorkers(topic: string, body: unknown): void {
  for (const worker of workers) post(worker, topic, body);
}

function receive(child: ChildProcess, { topic, body, id }: Message, reporter: Reporter): void {
  const reply = guarded(reporter, 'cluster', () =>
    topic === WORKERS ? welcome(child) : handlers.get(topic)?.(body as never, child.pid ?? 0),
  );
  if (id !== undefined) post(child, topic, reply, id);
}

function welcome(child: ChildProcess): void {
  if (!workers.has(child)) {
    workers.add(child);
    child.once('disconnect', () => {
      workers.delete(child);
      announceCount();
    });
  }
  announceCount();
}

function announceCount(): void {
  // Workers that are still booting count too, so that the first one up does not take everyone's share.
  const forked = Object.values(loadCluster().workers ?? {});
  tellWorkers(WORKERS, Math.max(1, forked.filter((worker) => worker?.isConnected()).length));
}
