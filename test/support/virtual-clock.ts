/** A clock that moves only when told to, running due tasks in order. */
export class VirtualClock {
  time = 0;
  wallOffset = 1_800_000_000_000;
  #tasks = [];
  #order = 0;

  now = () => this.time;
  wallNow = () => this.time + this.wallOffset;

  after = (delayMs, run) => {
    const task = { at: this.time + Math.max(0, delayMs), order: this.#order++, run };
    const heap = this.#tasks;
    let index = heap.length;
    for (let parent; index > 0 && sooner(task, heap[(parent = (index - 1) >> 1)]); index = parent) {
      heap[index] = heap[parent];
    }
    heap[index] = task;
    return () => void (task.run = undefined);
  };

  get pending() {
    return this.#tasks.filter((task) => task.run).length;
  }

  advance(ms) {
    const until = this.time + ms;
    while (this.#tasks.length > 0 && this.#tasks[0].at <= until) {
      const task = this.#pop();
      this.time = Math.max(this.time, task.at);
      task.run?.();
    }
    this.time = Math.max(this.time, until);
  }

  #pop() {
    const heap = this.#tasks;
    const first = heap[0];
    const last = heap.pop();
    if (heap.length === 0) return first;
    let index = 0;
    for (let child; (child = 2 * index + 1) < heap.length; index = child) {
      if (child + 1 < heap.length && sooner(heap[child + 1], heap[child])) child++;
      if (!sooner(heap[child], last)) break;
      heap[index] = heap[child];
    }
    heap[index] = last;
    return first;
  }
}

const sooner = (a, b) => a.at < b.at || (a.at === b.at && a.order < b.order);
