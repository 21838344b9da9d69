import { loadPolicy } from '../../src/config/load.ts';
import { RouteNames } from '../../src/policy/route-names.ts';
import { Router } from '../../src/policy/router.ts';

/** `line` is a target, or a method and a target. */
export function requestOf(line, headers = {}, remoteAddress = '203.0.113.9') {
  const [url, method = 'GET'] = line.split(' ').toReversed();
  return { method, url, headers, socket: { remoteAddress } };
}

/** Returns a function that resolves a request under `policy`. */
export function resolverOf(policy = {}, names = new RouteNames()) {
  const router = new Router(loadPolicy(policy).policy, names);
  return (line, headers) => router.resolve(requestOf(line, headers));
}

export const limitNames = (resolution) => resolution.limits.map((limit) => limit.name);
