/**
 * Runs tasks when a signal aborts, with one listener per signal however many tasks wait. Thousands of
 * calls often share a signal, and an EventTarget takes quadratic time for them and warns of a leak.
 */
let tasksBySignal: WeakMap<AbortSignal, Set<() => void>> | undefined;

/** `signal` must not have aborted yet. Returns the function that cancels `task`. */
export function onAbort(signal: AbortSignal, task: () => void): () => void {
  tasksBySignal ??= new WeakMap();
  const tasks = tasksBySignal.get(signal) ?? listenTo(signal);
  tasksBySignal.set(signal, tasks);
  tasks.add(task);
  return () => tasks.delete(task);
}

function listenTo(signal: AbortSignal): Set<() => void> {
  const tasks = new Set<() => void>();
  signal.addEventListener('abort', () => tasks.forEach((task) => task()), { once: true });
  return tasks;
}
