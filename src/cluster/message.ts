/** Node hands a message whose `cmd` starts with NODE_ to `internalMessage` listeners, so the app's never see it. */
export const COMMAND = 'NODE_SPILLWAY';
export const EVENT = 'internalMessage';
/** A worker announces itself on this topic, and the primary tells all workers their number on it. */
export const WORKERS = 'workers';

export interface Message {
  readonly cmd: typeof COMMAND;
  readonly topic: string;
  readonly body?: unknown;
  /** Set on a question, and on its reply. */
  readonly id?: number | undefined;
}

export interface Channel {
  send?(message: Message, done: (error: Error | null) => void): unknown;
}

/** A process that has gone needs no message. Without the callback, Node would emit an error in the app. */
export function post(channel: Channel, topic: string, body: unknown, id?: number): void {
  channel.send?.({ cmd: COMMAND, topic, body, id }, () => {});
}

export function loadCluster(): import('node:cluster').Cluster {
  return process.getBuiltinModule('node:cluster') as never;
}
