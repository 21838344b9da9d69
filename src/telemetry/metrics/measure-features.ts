import type { ConnectionsSnapshot } from '../../attach/net/snapshot.ts';
import type { QuotasSnapshot } from '../../engine/quotas/snapshot.ts';
import type { ProtectionSnapshot } from '../../outbound/snapshot.ts';
import type { Readings } from './readings.ts';

export function measureQuotas({ limits, redis }: QuotasSnapshot, readings: Readings): void {
  for (const { name: limit, allowed, refused, shadowRefused, keys, evicted } of limits) {
    readings.add('quota.allowed', { limit }, allowed);
    readings.add('quota.refused', { limit, shadow: false }, refused);
    if (shadowRefused > 0) readings.add('quota.refused', { limit, shadow: true }, shadowRefused);
    readings.add('quota.keys', { limit }, keys);
    readings.add('quota.evicted', { limit }, evicted);
  }
  if (!redis) return;
  readings.add('redis.clients', { state: redis.connected ? 'up' : 'down' }, 1);
  readings.add('redis.commands', {}, redis.commands);
  readings.add('redis.errors', {}, redis.errors);
  readings.add('redis.fallbacks', {}, redis.fallbacks);
}

export function measureConnections(connections: ConnectionsSnapshot, readings: Readings): void {
  readings.add('connection.open', {}, connections.open);
  readings.add('connection.waiting', {}, connections.waiting);
  if (connections.pacePerSecond !== undefined) readings.add('connection.pace', {}, connections.pacePerSecond);
  readings.add('connection.accepted', {}, connections.accepted);
  readings.add('connection.delayed', { shadow: false }, connections.delayed);
  if (connections.shadowDelayed > 0) readings.add('connection.delayed', { shadow: true }, connections.shadowDelayed);
  readings.add('connection.wait_time', {}, connections.waitMs / 1000);
  readings.add('connection.abandoned', {}, connections.abandoned);
  for (const shadow of [false, true]) {
    for (const [reason, count] of Object.entries(shadow ? connections.shadowRefused : connections.refused)) {
      readings.add('connection.refused', { reason, shadow }, count);
    }
  }
}

/** The name is the `route` of its traffic, so that the two can be joined. */
export function measureProtection(protection: ProtectionSnapshot, readings: Readings): void {
  const { name: route, breaker, throttle, pacing, retries } = protection;
  if (breaker) {
    readings.add('breaker.state', { route, state: breaker.state }, 1);
    readings.add('breaker.opened', { route }, breaker.opens);
  }
  if (throttle) readings.add('outbound.throttled', { route }, throttle.dropShare);
  readings.add('outbound.pacing', { route }, pacing);
  if (retries.granted + retries.denied === 0) return;
  readings.add('outbound.retries', { route, granted: true }, retries.granted);
  readings.add('outbound.retries', { route, granted: false }, retries.denied);
}
