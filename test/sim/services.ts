// Models of what handlers do. A handler is (replica, done) => void, and a time is a function that draws one.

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

export const inTurn = (first, second) => (replica, done) => first(replica, () => second(replica, done));

/** Work in `steps` immediates. */
export const sliced = (steps, ms) => (replica, done) => {
  replica.burn(ms / steps);
  if (steps === 1) done();
  else replica.loop.defer(() => sliced(steps - 1, ms - ms / steps)(replica, done));
};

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
