// What workers say to their primary. A worker is a cluster's process or a worker thread, and its primary is whichever
// agent keeps what they share: the cluster's primary, the main thread, or one of themselves.

/** A worker greets on this topic, and the primary tells all workers their number on it. */
export const WORKERS = 'workers';
/** Tells a worker that its line has reached a primary, which knows nothing of it yet. */
export const CONNECTED = 'connected';
/** Tells the primary that a thread has ended. */
export const ENDED = 'ended';

/** JSON data. */
export interface Message {
  readonly topic: string;
  readonly body?: unknown;
  /** Set on a question, and on its reply. */
  readonly id?: number | undefined;
  /** The worker's thread, since a process's threads share one line. */
  readonly thread: number;
}

export interface Greeting {
  readonly pid: number;
  /** Its number in the cluster, or else its thread's. */
  readonly id: number;
  /** It has a server or a shared limiter, and so has a share of each limit. */
  readonly serves: boolean;
}

/** Sends a message. It never throws, and drops the message if nobody is there. */
export type Post = (message: Message) => void;

/** A worker's end of the way to its primary. It never holds the process open. */
export interface Line {
  readonly connected: boolean;
  readonly post: Post;
}

/** The primary's end. */
export interface AcceptedLine {
  readonly receive: Post;
  close(): void;
}
