// Groups paths into a bounded set of routes, with no configuration.
//
// Identifiers become `:id`. Where a place in the tree has many different segments, further ones become `*`.
// The first routes are named on sight. Later ones earn a name by recurring, which a scanner's paths do not,
// so room is left for real routes however much junk came before them.
import { detach } from '../base/detach.ts';
import { isIdentifier } from './identifiers.ts';
import { hashText } from './text.ts';

export interface Route {
  /** Dense from 0, below MOST_ROUTES, and never reused. */
  readonly id: number;
  /** Such as `/users/:id` for GET and HEAD, or `POST /orders`. */
  readonly name: string;
}

interface Place {
  readonly path: string;
  /** By segment in lower case. */
  readonly children: Map<string, Place>;
  readonly byMethod: Map<string, Route>;
}

export const MOST_ROUTES = 500;
const NAMED_ON_SIGHT = 200;
// The last ids are kept from popular slugs and user names, which could otherwise take them all.
const MOST_WITH_POPULAR_VALUES = 400;
const CROWD = 32;
const LARGEST_CROWD = 96;
const SIGHTINGS_TO_EARN = 8;
const SIGHTINGS_REMEMBERED = 2048;
const MOST_SEGMENTS = 8;
const LONGEST_PATH = 120;

/** Shared by every Router, so that routes survive a reload. */
export class RouteNames {
  readonly #root = newPlace('');
  readonly #other: Route = { id: 0, name: 'other' };
  readonly #catchAlls = new Set([this.#other]);
  readonly #sightings = new Map<number, number>();
  #sighted = 0;
  #count = 1;

  /** `segments` are decoded and not empty. */
  of(method: string, segments: readonly string[]): Route {
    const verb = method === 'HEAD' ? 'GET' : method;
    const labels = labelsOf(segments);
    let place: Place | undefined = this.#root;
    for (const label of labels) place = place?.children.get(label.toLowerCase());
    return place?.byMethod.get(verb) ?? this.#nameUnknown(verb, labels);
  }

  /** Whether paths may still leave this route for one of their own. */
  isCatchAll(route: Route): boolean {
    return this.#catchAlls.has(route);
  }

  #nameUnknown(verb: string, labels: readonly string[]): Route {
    const grouped: string[] = [];
    let place: Place | undefined = this.#root;
    let collapsed = false;
    let mayLeaveCrowd = this.#count < MOST_ROUTES;
    for (const label of labels) {
      const children: Map<string, Place> | undefined = place?.children;
      const key = label.toLowerCase();
      const crowded: boolean =
        children !== undefined && children.size >= CROWD && label !== ':id' && !children.has(key);
      if (crowded && !collapsed && place !== this.#root) {
        mayLeaveCrowd &&= (children?.size ?? 0) < LARGEST_CROWD && this.#count < MOST_WITH_POPULAR_VALUES;
      }
      collapsed ||= crowded;
      grouped.push(crowded ? '*' : label);
      place = children?.get(crowded ? '*' : key);
    }
    if (collapsed && mayLeaveCrowd && this.#earns(verb, labels)) return this.#add(verb, labels);
    const known = place?.byMethod.get(verb);
    if (known !== undefined) return known;
    const hasRoom = this.#count < NAMED_ON_SIGHT || (this.#count < MOST_ROUTES && this.#earns(verb, grouped));
    return hasRoom ? this.#add(verb, grouped) : this.#other;
  }

  #earns(verb: string, labels: readonly string[]): boolean {
    if (++this.#sighted % SIGHTINGS_REMEMBERED === 0) this.#sightings.clear();
    let hash = hashText(verb);
    for (const label of labels) hash = hashText(label, hashText('/', hash));
    const times = (this.#sightings.get(hash) ?? 0) + 1;
    this.#sightings.set(hash, times);
    return times >= SIGHTINGS_TO_EARN;
  }

  #add(verb: string, labels: readonly string[]): Route {
    let place = this.#root;
    for (const label of labels) {
      const key = label.toLowerCase();
      // Mixed case is kept, as gRPC methods are known by it.
      const shown = label === label.toUpperCase() ? key : label;
      const child = place.children.get(key) ?? newPlace([place.path, shown].join('/'));
      place.children.set(detach(key), child);
      place = child;
    }
    const path = place.path || '/';
    const route = { id: this.#count++, name: verb === 'GET' ? path : [verb, path].join(' ') };
    place.byMethod.set(verb, route);
    if (labels.includes('*')) this.#catchAlls.add(route);
    return route;
  }
}

function newPlace(path: string): Place {
  return { path, children: new Map(), byMethod: new Map() };
}

function labelsOf(segments: readonly string[]): string[] {
  const labels: string[] = [];
  let length = 0;
  for (const segment of segments) {
    const label = isIdentifier(segment) ? ':id' : segment;
    length += label.length + 1;
    if (labels.length === MOST_SEGMENTS || length > LONGEST_PATH) return [...labels, '**'];
    labels.push(label);
  }
  return labels;
}
