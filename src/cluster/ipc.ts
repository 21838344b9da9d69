// The line between a cluster's worker and its primary, over Node's own channel.
import type { ChildProcess } from 'node:child_process';
import type { AcceptedLine, Line, Message, Post } from './message.ts';

/** Node hands a message whose `cmd` starts with NODE_ to `internalMessage` listeners, so the app's never see it. */
const COMMAND = 'NODE_SPILLWAY';
const EVENT = 'internalMessage';

interface Channel {
  on(event: string, listener: (message: Message & { cmd?: string }) => void): unknown;
  send?(message: object, done: (error: Error | null) => void): unknown;
}

export function loadCluster(): import('node:cluster').Cluster {
  return process.getBuiltinModule('node:cluster') as never;
}

export function isClusterWorker(): boolean {
  return process.send !== undefined && loadCluster().isWorker;
}

export function connectToParent(receive: Post): Line {
  listen(process, receive);
  return {
    get connected() {
      return process.connected;
    },
    post: postOn(process),
  };
}

/** It only subscribes to Node's announcement of new child processes, so it costs nothing until one speaks. */
export function acceptChildren(accept: (post: Post) => AcceptedLine): void {
  process.getBuiltinModule('node:diagnostics_channel').subscribe('child_process', (announcement) => {
    const child = (announcement as { process: ChildProcess }).process;
    let line: AcceptedLine | undefined;
    listen(child, (message) => {
      if (!line) child.once('disconnect', (line = accept(postOn(child))).close);
      line.receive(message);
    });
  });
}

function listen(channel: Channel, receive: Post): void {
  channel.on(EVENT, (message) => message.cmd === COMMAND && receive(message));
}

/** A process that has gone needs no message. Without the callback, Node would emit an error in the app. */
function postOn(channel: Channel): Post {
  return (message) => void channel.send?.({ ...message, cmd: COMMAND }, () => {});
}
