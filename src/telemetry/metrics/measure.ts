import type { ResourceSnapshot, SignalSnapshot, TrafficSnapshot } from '../../engine/snapshot.ts';
import type { AgentSnapshot } from '../snapshot.ts';
import { measureConnections, measureProtection, measureQuotas } from './measure-features.ts';
import { Readings } from './readings.ts';

/** The one place where a snapshot becomes metrics. Every exporter, and the live page, reads the result. */
export function measure(snapshot: AgentSnapshot): Readings {
  const readings = new Readings();
  const { mode, controller, shedding } = snapshot;
  readings.add('policy.active', { version: snapshot.policy.version, mode, controller }, 1);
  readings.add('request.active', {}, snapshot.inFlight);
  readings.add('queue.depth', {}, snapshot.queued);
  if (shedding) {
    const { reason, priority, gate } = shedding;
    readings.add('shedding', { reason, priority, gate, shadow: mode === 'shadow' }, 1);
  }
  for (const gate of snapshot.gates) {
    const labels = { gate: gate.name, kind: gate.kind };
    if (gate.limit !== undefined) readings.add('gate.limit', labels, gate.limit);
    readings.add('gate.active', labels, gate.inFlight);
    readings.add('gate.queued', labels, gate.queued);
  }
  for (const resource of snapshot.resources) measureResource(resource, readings);
  for (const traffic of snapshot.traffic) measureTraffic(traffic, readings);
  for (const signal of snapshot.signals) measureSignal(signal, readings);
  for (const [stage, count] of Object.entries(snapshot.faults)) readings.add('faults', { stage }, count);
  if (snapshot.quotas) measureQuotas(snapshot.quotas, readings);
  if (snapshot.connections) measureConnections(snapshot.connections, readings);
  for (const protection of snapshot.outbound ?? []) measureProtection(protection, readings);
  return readings;
}

function measureResource(resource: ResourceSnapshot, readings: Readings): void {
  const labels = { resource: resource.name, kind: resource.kind };
  if (resource.limit !== undefined) readings.add('resource.limit', labels, resource.limit);
  if (resource.size !== undefined) readings.add('resource.size', labels, resource.size);
  readings.add('resource.active', labels, resource.inUse);
  readings.add('resource.queued', labels, resource.queued);
  readings.add('resource.queued_at_door', labels, resource.queuedAtDoor);
  readings.add('resource.time', labels, resource.usedMs / 1000);
  for (const { route, usedMs } of resource.routes) {
    if (usedMs > 0) readings.add('resource.route_time', { ...labels, route }, usedMs / 1000);
  }
}

function measureTraffic(traffic: TrafficSnapshot, readings: Readings): void {
  const { route, priority, kind } = traffic;
  const labels = { route, priority, kind };
  readings.add('request.offered', labels, traffic.offered);
  readings.add('request.admitted', labels, traffic.admitted);
  readings.add('request.completed', labels, traffic.completed);
  readings.add('request.time', labels, traffic.latencyMs / 1000);
  // Most routes never wait or degrade, and leaving those series out halves a scrape.
  if (traffic.degraded > 0) readings.add('request.degraded', labels, traffic.degraded);
  if (traffic.delayed > 0) {
    readings.add('request.delayed', labels, traffic.delayed);
    readings.add('queue.time', labels, traffic.waitMs / 1000);
  }
  for (const shadow of [false, true]) {
    for (const [reason, count] of Object.entries(shadow ? traffic.shadowRefused : traffic.refused)) {
      readings.add('request.refused', { ...labels, reason, shadow }, count);
    }
  }
  // By class only: by route, the buckets would outnumber all other series together.
  readings.add('request.duration', { priority, kind }, traffic.latencyMs / 1000, traffic.latencyBuckets);
  readings.add('queue.wait', { priority, kind }, traffic.waitMs / 1000, traffic.waitBuckets);
}

function measureSignal({ name, value, target }: SignalSnapshot, readings: Readings): void {
  if (target) readings.add('pressure', { signal: name }, value / target);
  if (name === 'eventLoopUtilization') {
    readings.add('event_loop.utilization', {}, value);
  } else if (name === 'eventLoopLag') {
    readings.add('event_loop.lag', {}, value / 1000);
    if (target) readings.add('event_loop.target', {}, target / 1000);
  } else if (name === 'cpu') {
    readings.add('cpu.usage', {}, value);
    if (target) readings.add('cpu.target', {}, target);
  } else {
    readings.add('memory.usage', { signal: name }, value);
    if (target) readings.add('memory.target', { signal: name }, target);
  }
}
