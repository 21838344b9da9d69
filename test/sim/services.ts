// Models of what handlers do. A handler is (replica, done, context) => void, and a time is a function that draws one.

export const fixed = (ms) => () => ms;
/** Within 10% of `ms`. */
export const steady = (world, ms) => () => ms * (0.9 + 0.2 * world.random());
export const exponential = (world, ms) => () => -ms * Math.log(1 - world.random());
export const lognormal =
  (world, ms, sigma = 0.5) =>
  () => {
    const normal = Math.sqrt(-2 * Math.log(1 - world.random())) * Math.cos(2 * Math.PI * world.random());
    return ms * Math.exp(sigma * normal - sigma ** 2 / 2);
  };

export const compute = (time) => (replica, done) => {
  replica.burn(time());
  done();
};

/** A dependency that takes any concurrency. */
export const wait = (time) => (replica, done) => replica.outside(time(), () => replica.post(done));

export const inTurn = (first, second) => (replica, done, context) =>
  first(replica, (ok = true) => (ok ? second(replica, done, context) : done(false)), context);

export const together = (handlers) => (replica, done, context) => {
  let left = handlers.length;
  for (const handle of handlers) handle(replica, () => --left === 0 && done(), context);
};

export const instant = (_replica, done) => done();

/** Work in `steps` immediates. */
export const sliced = (steps, ms) => (replica, done) => {
  replica.burn(ms / steps);
  if (steps === 1) done();
  else replica.loop.defer(() => sliced(steps - 1, ms - ms / steps)(replica, done));
};

/** Sends the head of its answer after `head`, and the rest after `rest`. */
export const stream = (head, rest) =>
  inTurn(wait(head), (replica, done, { call }) => {
    call.streaming = true;
    wait(rest)(replica, done);
  });

/** Calls the service's own route `kind`, as over loopback. */
export const selfCall = (kind) => (replica, done) => {
  const answer = (status) => replica.outside(0, () => replica.post(() => done(status === 200)));
  replica.outside(0, () => replica.receive({ ...kind, gone: false, answer }));
};

/** A library's own first-come queue. */
function library(free) {
  const waiting = [];
  return {
    acquire: (task) => (free-- > 0 ? task() : waiting.push(task)),
    release: () => free++ < 0 && waiting.shift()(),
  };
}

/** A pool of `size` in each replica, or a host if that is Infinity, that the agent sees. Returns a wrapper of handlers. */
export function seen(name, size = Infinity) {
  const pools = new Map();
  return (handle) => (replica, done, context) => {
    if (!pools.has(replica)) {
      const queue = replica.engine.resources.openQueue(name, size === Infinity ? 'host' : 'pool', size);
      pools.set(replica, { queue, own: library(size) });
    }
    const { queue, own } = pools.get(replica);
    const passes = !context.usage && !context.job && queue.seen.sampler.pass();
    const lease = passes ? undefined : queue.acquire(context.usage, context.usage ? context.rank : 3, context.job);
    if (lease) replica.leases++;
    const release = (ok = true) => {
      own.release();
      lease?.release(ok ? 'success' : 'failure');
      done(ok);
    };
    const use = () => own.acquire(() => handle(replica, release, context));
    if (lease?.waiting) lease.whenGranted(use);
    else use();
  };
}

/** A backend that takes all that waits as one batch, which lasts `time(count)`. */
export function batching(time) {
  let waiting = [];
  let busy = false;
  const send = (replica) => {
    const batch = waiting;
    waiting = [];
    busy = batch.length > 0;
    if (busy) wait(() => time(batch.length))(replica, () => (batch.forEach((done) => done()), send(replica)));
  };
  return (replica, done) => {
    waiting.push(done);
    if (!busy) send(replica);
  };
}

/** `size` servers and a first-come queue. `time` is given the number of users, so it can model thrashing. */
export class Pool {
  busy = 0;
  #queue = [];
  #head = 0;

  constructor(world, size, time) {
    this.world = world;
    this.size = size;
    this.time = time;
  }

  get users() {
    return this.busy + this.#queue.length - this.#head;
  }

  handler = (replica, done) => replica.outside(0, () => this.use(() => replica.post(done)));

  use(done, time) {
    this.#queue.push({ done, time });
    this.pump();
  }

  pump() {
    while (this.busy < this.size && this.#head < this.#queue.length) {
      const { done, time = this.time } = this.#queue[this.#head];
      this.#queue[this.#head++] = undefined;
      this.busy++;
      this.world.clock.after(time(this.users), () => {
        this.busy--;
        done();
        this.pump();
      });
    }
  }
}
