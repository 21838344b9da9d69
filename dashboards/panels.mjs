// What the Grafana dashboard shows, row by row. generate.mjs turns this into grafana.json.

const series = (name, ...matchers) =>
  `spillway_${name}{${['job=~"$job"', 'instance=~"$instance"', ...matchers].join(', ')}}`;
const rate = (name, ...matchers) => `rate(${series(name, ...matchers)}[$__rate_interval])`;
const labels = (names) => names.map((name) => (name === 'le' ? name : `spillway_${name}`)).join(', ');
const sum = (query, ...by) => (by.length > 0 ? `sum by (${labels(by)}) (${query})` : `sum(${query})`);
const max = (query, ...by) => (by.length > 0 ? `max by (${labels(by)}) (${query})` : `max(${query})`);
const p99 = (name) => `histogram_quantile(0.99, ${sum(rate(`${name}_seconds_bucket`, INCOMING), 'le', 'priority')})`;

const INCOMING = 'spillway_kind="request"';
const REAL = 'spillway_shadow="false"';
const SHADOW = 'spillway_shadow="true"';
const CRITICAL = 'spillway_priority="critical"';
const OVERLOAD = 'spillway_reason!="rate-limit"';

const offered = (...matchers) => rate('request_offered_total', INCOMING, ...matchers);
const refused = (...matchers) => rate('request_refused_total', INCOMING, ...matchers);
const shedShare = (...matchers) => `${sum(refused(REAL, OVERLOAD, ...matchers))} / ${sum(offered(...matchers))}`;

/** `queries` maps a legend to its PromQL. A panel with `calm` is a single figure, which shows that text without data. */
export const ROWS = {
  Now: [
    {
      title: 'Shedding',
      description: 'The highest class that is refused, the cause, and the gate or resource that refuses.',
      calm: 'Not shedding',
      alarmAt: 1,
      showsName: true,
      queries: {
        '{{spillway_priority}}: {{spillway_reason}} at {{spillway_gate}}': `${sum(series('shedding', REAL), 'priority', 'reason', 'gate')} > 0`,
      },
    },
    { title: 'Shed', unit: 'percentunit', calm: '0%', alarmAt: 0.01, queries: { shed: shedShare() } },
    { title: 'Critical shed', unit: 'percentunit', calm: '0%', alarmAt: 0.001, queries: { shed: shedShare(CRITICAL) } },
    {
      title: 'Policy',
      description: 'More than one version means that a change has not reached every process.',
      calm: 'No agent',
      showsName: true,
      queries: { '{{spillway_version}} {{spillway_mode}}': `${sum(series('policy_active'), 'version', 'mode')} > 0` },
    },
  ],
  'What is shed': [
    {
      title: 'Offered against served, by class',
      unit: 'reqps',
      queries: {
        '{{spillway_priority}} offered': sum(offered(), 'priority'),
        '{{spillway_priority}} served': sum(rate('request_admitted_total', INCOMING), 'priority'),
      },
    },
    {
      title: 'Refused, by class and reason',
      unit: 'reqps',
      queries: {
        '{{spillway_priority}} {{spillway_reason}}': sum(refused(REAL), 'priority', 'reason'),
        '{{spillway_priority}} {{spillway_reason}} (shadow)': sum(refused(SHADOW), 'priority', 'reason'),
      },
    },
    {
      title: 'Most refused routes',
      unit: 'reqps',
      queries: { '{{spillway_route}}': `topk(10, ${sum(refused(REAL), 'route')})` },
    },
    {
      title: 'Delayed and degraded',
      unit: 'reqps',
      queries: {
        delayed: sum(rate('request_delayed_total', INCOMING)),
        degraded: sum(rate('request_degraded_total', INCOMING)),
      },
    },
    { title: 'Latency, p99', unit: 's', queries: { '{{spillway_priority}}': p99('request_duration') } },
    {
      title: 'Queue wait, p99 of those that waited',
      unit: 's',
      queries: { '{{spillway_priority}}': p99('queue_wait') },
    },
  ],
  Why: [
    {
      title: 'Limits and work in flight',
      queries: {
        '{{spillway_gate}} limit': `${sum(series('gate_limit'), 'gate')} > 0`,
        '{{spillway_gate}} running': `topk(10, ${sum(series('gate_active'), 'gate')})`,
      },
    },
    { title: 'Queue depth', queries: { '{{spillway_gate}}': `topk(10, ${sum(series('gate_queued'), 'gate')})` } },
    {
      title: 'Signals as a share of their targets',
      description: 'The worst process for each signal.',
      unit: 'percentunit',
      queries: {
        '{{spillway_signal}}': max(series('pressure_ratio'), 'signal'),
        'event loop busy': max(series('event_loop_utilization_ratio')),
      },
    },
    {
      title: 'Event loop lag',
      unit: 's',
      queries: { '{{instance}}': series('event_loop_lag_seconds'), target: max(series('event_loop_target_seconds')) },
    },
    { title: 'CPU cores', queries: { '{{instance}}': series('cpu_usage'), target: max(series('cpu_target')) } },
    {
      title: 'Memory',
      unit: 'bytes',
      queries: {
        '{{spillway_signal}}': max(series('memory_usage_bytes'), 'signal'),
        '{{spillway_signal}} target': max(series('memory_target_bytes'), 'signal'),
      },
    },
  ],
  Resources: [
    {
      title: 'Slots in use against the limit',
      description: 'A limit below the size means that what is behind the resource saturates first.',
      queries: {
        '{{spillway_resource}} in use': `topk(10, ${sum(rate('resource_time_seconds_total'), 'resource')})`,
        '{{spillway_resource}} limit': `${sum(series('resource_limit'), 'resource')} > 0`,
        '{{spillway_resource}} size': `${sum(series('resource_size'), 'resource')} > 0`,
      },
    },
    {
      title: 'Waiting for a resource',
      description: 'Work that waits for a slot has started. Requests at the door have not, and may be refused.',
      queries: {
        '{{spillway_resource}} for a slot': `topk(10, ${sum(series('resource_queued'), 'resource')})`,
        '{{spillway_resource}} at the door': `topk(10, ${sum(series('resource_queued_at_door'), 'resource')})`,
      },
    },
    {
      title: 'Slots in use, by route',
      queries: {
        '{{spillway_route}} at {{spillway_resource}}': `topk(10, ${sum(rate('resource_route_time_seconds_total'), 'resource', 'route')})`,
      },
    },
  ],
  'Rate limits': [
    {
      title: 'Decisions',
      unit: 'reqps',
      queries: {
        '{{spillway_limit}} allowed': sum(rate('quota_allowed_total'), 'limit'),
        '{{spillway_limit}} refused': sum(rate('quota_refused_total', REAL), 'limit'),
        '{{spillway_limit}} refused (shadow)': sum(rate('quota_refused_total', SHADOW), 'limit'),
      },
    },
    {
      title: 'Keys',
      queries: {
        '{{spillway_limit}} held': sum(series('quota_keys'), 'limit'),
        '{{spillway_limit}} evicted a second': sum(rate('quota_evicted_total'), 'limit'),
      },
    },
    {
      title: 'Redis',
      queries: {
        'processes {{spillway_state}}': sum(series('redis_clients'), 'state'),
        'commands a second': sum(rate('redis_commands_total')),
        'errors a second': sum(rate('redis_errors_total')),
        'fallbacks a second': sum(rate('redis_fallbacks_total')),
      },
    },
  ],
  'Calls, connections and faults': [
    {
      title: 'Guards and outgoing calls',
      queries: {
        '{{spillway_route}} {{spillway_reason}} a second': sum(
          rate('request_refused_total', 'spillway_kind="work"', REAL),
          'route',
          'reason',
        ),
        '{{spillway_route}} open breakers': sum(series('breaker_state', 'spillway_state!="closed"'), 'route'),
      },
    },
    {
      title: 'Connections',
      queries: {
        open: sum(series('connection_open')),
        waiting: sum(series('connection_waiting')),
        'accepted a second': sum(rate('connection_accepted_total')),
        '{{spillway_reason}} a second': sum(rate('connection_refused_total', REAL), 'reason'),
      },
    },
    { title: 'Faults since start', queries: { '{{spillway_stage}}': sum(series('faults_total'), 'stage') } },
  ],
};
