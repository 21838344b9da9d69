import type { Span, TraceAPI } from '@opentelemetry/api';
import { guarded, type Reporter } from '../base/reporter.ts';
import type { Decision } from '../engine/snapshot.ts';
import { library } from '../platform/library.ts';
import { otelRegistry } from './otel-registry.ts';

export type Observe = (listener: ((decision: Decision) => void) | undefined) => void;

export interface DecisionFeed {
  /** Starts or stops listening to the engine, by whether a tracer or a subscriber now exists. */
  refresh(): void;
  stop(): void;
}

/** Passes each decision to the active OpenTelemetry span and to the `spillway:decision` diagnostics channel. */
export function createDecisionFeed(observe: Observe, reporter: Reporter): DecisionFeed {
  const channel = process.getBuiltinModule('node:diagnostics_channel').channel('spillway:decision');
  let trace: TraceAPI | undefined;
  let listening = false;

  function onDecision(decision: Decision): void {
    guarded(reporter, 'span', () => {
      const context = trace && otelRegistry()?.context?.active();
      const span = context && trace?.getSpan(context);
      if (span?.isRecording()) annotate(span, decision);
    });
    channel.publish(decision);
  }

  function listen(wanted: boolean): void {
    if (wanted !== listening) observe(wanted ? onDecision : undefined);
    listening = wanted;
  }

  return {
    refresh() {
      const traced = otelRegistry()?.trace !== undefined;
      if (traced) trace ??= library<typeof import('@opentelemetry/api')>('@opentelemetry/api').trace;
      listen(traced || channel.hasSubscribers);
    },
    stop: () => listen(false),
  };
}

function annotate(span: Span, decision: Decision): void {
  const attributes = {
    'spillway.outcome': decision.outcome,
    'spillway.priority': decision.priority,
    'spillway.route': decision.route,
    'spillway.wait_ms': decision.waitMs,
    ...(decision.reason && { 'spillway.reason': decision.reason }),
    ...(decision.shadow && { 'spillway.shadow': true }),
  };
  // A guard runs inside some request's span, whose own decision must not be overwritten.
  if (decision.kind === 'request') span.setAttributes(attributes);
  else if (decision.outcome !== 'admitted' || decision.waitMs > 0) span.addEvent('spillway.decision', attributes);
}
