/** Node marks what a worker thread cannot do. Asking `worker_threads` would add its loading to every start-up. */
export function isMainThread(): boolean {
  return !('disabled' in process.abort);
}

export function threadId(): number {
  return isMainThread() ? 0 : process.getBuiltinModule('node:worker_threads').threadId;
}
