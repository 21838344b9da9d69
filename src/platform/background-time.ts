// Times the callbacks that belong to no request: timers and promise chains that were running before the watch began,
// and all that descends from them. Whatever descends from a socket's event may be a request's, and is left out.
const { AsyncResource, createHook, executionAsyncId, executionAsyncResource } =
  process.getBuiltinModule('node:async_hooks');
const { performance } = globalThis;

const INHERITING = new Set(['PROMISE', 'Timeout', 'Immediate', 'TickObject', 'Microtask']);
const CHAINS = new Set(['Promise', 'Timeout', 'Immediate']);
const marked = new WeakSet<object>();
/** For each callback that is running, outermost first, whether it is background work. */
const running: boolean[] = [];
let enteredAt = 0;
let totalMs = 0;
let firstWatchedId = 0;

function account(): void {
  const now = performance.now();
  if (running.at(-1)) totalMs += now - enteredAt;
  enteredAt = now;
}

/** An old promise has an id if another hook was on, as AsyncLocalStorage's is before Node 24. */
function isOldChain(id: number, resource: object): boolean {
  return id < firstWatchedId && CHAINS.has(resource.constructor?.name);
}

const hook = createHook({
  init(_id, type, _triggerId, resource) {
    // A promise that no hook has seen runs with no id. A socket may be opened by one piece of work, and serve another.
    if (INHERITING.has(type) && (running.at(-1) ?? executionAsyncId() === 0)) marked.add(resource);
  },
  before(id) {
    const resource = executionAsyncResource();
    const isBackground = marked.has(resource) || isOldChain(id, resource);
    if (isBackground || running.at(-1)) account();
    running.push(isBackground);
  },
  after() {
    if (running.at(-1) || running.at(-2)) account();
    running.pop();
  },
});

/** It slows every promise while it is on. */
export function watchBackground(on: boolean): void {
  running.length = 0;
  if (!on) return void hook.disable();
  firstWatchedId = new AsyncResource('spillway').asyncId();
  hook.enable();
}

/** The total so far, of the times when it was watched. */
export function backgroundMs(): number {
  return totalMs;
}

/** The present async context, for work that is known to be no request's. */
export function backgroundScope(): InstanceType<typeof AsyncResource> {
  const scope = new AsyncResource('spillway');
  marked.add(scope);
  return scope;
}
