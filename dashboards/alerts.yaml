# Prometheus alert rules for Spillway. Each one has an entry of the same name in docs/runbook.md.
groups:
  - name: spillway
    rules:
      - alert: SpillwayCriticalRequestsShed
        expr: |
          sum by (job, spillway_reason) (rate(spillway_request_refused_total{spillway_priority="critical", spillway_kind="request", spillway_shadow="false", spillway_reason!="rate-limit"}[2m]))
            / on (job) group_left
          sum by (job) (rate(spillway_request_offered_total{spillway_priority="critical", spillway_kind="request"}[2m]))
            > 0.001
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.job }} is shedding {{ $value | humanizePercentage }} of critical requests ({{ $labels.spillway_reason }}).'
          runbook: docs/runbook.md#spillwaycriticalrequestsshed

      - alert: SpillwayShedding
        expr: |
          sum by (job) (rate(spillway_request_refused_total{spillway_kind="request", spillway_shadow="false", spillway_reason!="rate-limit"}[5m]))
            / sum by (job) (rate(spillway_request_offered_total{spillway_kind="request"}[5m]))
            > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.job }} is shedding {{ $value | humanizePercentage }} of its requests.'
          runbook: docs/runbook.md#spillwayshedding

      - alert: SpillwayShadowWouldRefuse
        expr: |
          sum by (job) (rate(spillway_request_refused_total{spillway_kind="request", spillway_shadow="true"}[5m]))
            / sum by (job) (rate(spillway_request_offered_total{spillway_kind="request"}[5m]))
            > 0.01
        for: 10m
        labels: { severity: info }
        annotations:
          summary: '{{ $labels.job }} would refuse {{ $value | humanizePercentage }} of its requests if it were enforcing.'
          runbook: docs/runbook.md#spillwayshadowwouldrefuse

      - alert: SpillwayMemoryAtTarget
        expr: max by (job, instance, spillway_signal) (spillway_pressure_ratio{spillway_signal=~"heap|memory"}) > 0.95
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} holds {{ $value | humanizePercentage }} of its {{ $labels.spillway_signal }} target.'
          runbook: docs/runbook.md#spillwaymemoryattarget

      - alert: SpillwayRateLimitRefusing
        expr: |
          sum by (job, spillway_limit) (rate(spillway_quota_refused_total{spillway_shadow="false"}[5m]))
            > sum by (job, spillway_limit) (rate(spillway_quota_allowed_total[5m]))
        for: 15m
        labels: { severity: info }
        annotations:
          summary: 'The limit {{ $labels.spillway_limit }} of {{ $labels.job }} refuses more than it allows.'
          runbook: docs/runbook.md#spillwayratelimitrefusing

      - alert: SpillwayRedisUnreachable
        expr: sum by (job) (spillway_redis_clients{spillway_state="down"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} processes of {{ $labels.job }} cannot reach Redis.'
          runbook: docs/runbook.md#spillwayredisunreachable

      - alert: SpillwayBreakerOpen
        expr: sum by (job, spillway_route) (spillway_breaker_state{spillway_state!="closed"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The breaker for {{ $labels.spillway_route }} is open in {{ $value }} processes of {{ $labels.job }}.'
          runbook: docs/runbook.md#spillwaybreakeropen

      - alert: SpillwayConnectionsRefused
        expr: sum by (job, spillway_reason) (rate(spillway_connection_refused_total{spillway_shadow="false"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.job }} refuses {{ $value | humanize }} connections a second ({{ $labels.spillway_reason }}).'
          runbook: docs/runbook.md#spillwayconnectionsrefused

      - alert: SpillwayPolicyDrift
        expr: count by (job) (sum by (job, spillway_version) (spillway_policy_active) > 0) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.job }} runs {{ $value }} versions of its policy.'
          runbook: docs/runbook.md#spillwaypolicydrift

      # A series begins at its first fault, which increase() cannot see, so new series are matched as well.
      - alert: SpillwayFaults
        expr: |
          increase(spillway_faults_total[15m]) > 0
            or (spillway_faults_total unless spillway_faults_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: 'The agent on {{ $labels.instance }} had a fault in {{ $labels.spillway_stage }}.'
          runbook: docs/runbook.md#spillwayfaults
