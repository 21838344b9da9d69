// Groups paths into a bounded set of routes, with no configuration.
import { detach } from './text.ts';

export interface Route {
  /** Dense from 0, below MOST_ROUTES, and never reused. */
  readonly id: number;
  /** Such as `/users/:id` for GET and HEAD, or `POST /orders`. */
  readonly name: string;
}

export const MOST_ROUTES = 500;

/** Bounded, and shared by every Router, so that routes survive a reload. */
export class RouteNames {
  readonly #routes = new Map<string, Route>();
  readonly #other = this.#add('other');

  /** `segments` are folded. */
  of(method: string, segments: readonly string[]): Route {
    const path = `/${segments
      .slice(0, 6)
      .map((segment) => (/\d\d|^\d|@/.test(segment) || segment.length > 40 ? ':id' : segment))
      .join('/')}`;
    const name = method === 'GET' || method === 'HEAD' ? path : `${method} ${path}`;
    return this.#routes.get(name) ?? (this.#routes.size < MOST_ROUTES ? this.#add(detach(name)) : this.#other);
  }

  #add(name: string): Route {
    const route = { id: this.#routes.size, name };
    this.#routes.set(name, route);
    return route;
  }
}
