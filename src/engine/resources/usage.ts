// What requests use of seen resources, and what that teaches about their routes.
import { Baseline } from '../../limit/saturation/baseline.ts';
import type { Route } from '../route.ts';
import type { Door } from './door.ts';

/** A route's use is the mean of about this many of its requests. */
const MEMORY_REQUESTS = 32;
/** A route is held at a door if this share of its requests use the resource, or it has this share of the use. */
const TIED_SHARE = 0.1;
/** A route that uses more resources than this, as a crawler does, forgets the one that it uses least. */
const MOST_USES = 32;

/** What one route usually takes of one resource. */
export class RouteUse {
  readonly route: Route;
  readonly door: Door;
  /** How long one of its acquisitions is held. */
  readonly baseline = new Baseline();
  /** For one request: whether it acquires at all, how many slots it asks for at once, and how long it holds them all. */
  chance = 1;
  width = 1;
  heldMs = 0;
  /** For all of them: in total, and in the last few seconds. */
  usedMs = 0;
  recentMs = 0;
  #requests = 0;

  constructor(route: Route, door: Door) {
    this.route = route;
    this.door = door;
  }

  learn(width: number, heldMs: number): void {
    const weight = 1 / Math.min(++this.#requests, MEMORY_REQUESTS);
    this.chance += weight * (Math.sign(width) - this.chance);
    this.width += weight * (width - this.width);
    this.heldMs += weight * (heldMs - this.heldMs);
    this.tie();
  }

  tie(): void {
    const { door } = this;
    const matters = this.chance >= TIED_SHARE || this.recentMs > TIED_SHARE * door.recentMs;
    this.route.setLimited(door, matters && door.limit < Infinity);
  }

  forget(): void {
    this.route.setLimited(this.door, false);
    this.route.uses = this.route.uses.filter((use) => use !== this);
    this.door.users.delete(this);
  }
}

/** One request's dealings with one resource. */
export class RequestUse {
  readonly learned: RouteUse;
  /** Slots that the door expects it to ask for. */
  reserved = 0;
  /** Acquisitions that have not been released, those of them that have their slot, and the most at once. */
  open = 0;
  holding = 0;
  width = 0;
  heldMs = 0;

  constructor(learned: RouteUse) {
    this.learned = learned;
  }
}

/** Travels in a request's async context, to wherever a resource is acquired. */
export class RequestUsage {
  readonly route: Route;
  /** A deferred request starts afresh once its class has been admitted. */
  startedAt: number;
  /** Timers and connections that began in a request keep its context, and are not its work. */
  ended = false;
  readonly #uses: RequestUse[] = [];
  #open = 0;
  #openedAt = 0;
  #seenMs = 0;

  constructor(route: Route, startedAt: number) {
    this.route = route;
    this.startedAt = startedAt;
  }

  of(door: Door): RequestUse {
    let use = this.#find(door);
    if (use) return use;
    use = new RequestUse(this.route.uses.find((known) => known.door === door) ?? this.#meet(door));
    if (this.#uses.length < MOST_USES) this.#uses.push(use);
    return use;
  }

  /** `count` is 1 as an acquisition begins, and -1 as it is released. */
  countOpen(now: number, count: number): void {
    if (this.#open > 0) this.#seenMs += now - this.#openedAt;
    this.#openedAt = now;
    this.#open += count;
  }

  /** Teaches the route. Returns `seenMs`. */
  end(now: number): number {
    this.ended = true;
    for (const learned of this.route.uses) {
      const use = this.#find(learned.door);
      learned.learn(use?.width ?? 0, use?.heldMs ?? 0);
    }
    return this.seenMs(now);
  }

  /** The time so far for which the request has waited for or held any seen resource. */
  seenMs(now: number): number {
    return this.#seenMs + (this.#open > 0 ? now - this.#openedAt : 0);
  }

  #find(door: Door): RequestUse | undefined {
    for (const use of this.#uses) if (use.learned.door === door) return use;
    return undefined;
  }

  #meet(door: Door): RouteUse {
    const { route } = this;
    if (route.uses.length >= MOST_USES) route.uses.reduce((a, b) => (b.chance < a.chance ? b : a)).forget();
    const learned = new RouteUse(route, door);
    route.uses = [...route.uses, learned];
    door.users.add(learned);
    learned.tie();
    return learned;
  }
}

/** One acquisition by a request, from the asking to the release. */
export class Use {
  readonly #usage: RequestUsage;
  readonly #use: RequestUse;
  readonly #rank: number;
  #granted = false;

  constructor(usage: RequestUsage, door: Door, rank: number, now: number) {
    const use = usage.of(door);
    this.#usage = usage;
    this.#use = use;
    this.#rank = rank;
    use.width = Math.max(use.width, ++use.open);
    usage.countOpen(now, 1);
    door.unreserve(use, now);
    door.countWaiting(rank, 1);
  }

  get baseline(): Baseline {
    return this.#use.learned.baseline;
  }

  /** Whether the request has a slot of this resource already. */
  get nested(): boolean {
    return this.#use.holding > 0;
  }

  grant(): void {
    this.#granted = true;
    this.#use.holding++;
    this.#use.learned.door.countWaiting(this.#rank, -1);
  }

  release(now: number, heldMs: number): void {
    const use = this.#use;
    const { learned } = use;
    if (this.#granted) use.holding--;
    else learned.door.countWaiting(this.#rank, -1);
    use.open--;
    use.heldMs += heldMs;
    learned.usedMs += heldMs;
    learned.recentMs += heldMs;
    this.#usage.countOpen(now, -1);
  }
}
