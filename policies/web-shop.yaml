# yaml-language-server: $schema=./schema.json
#
# A site whose requests differ in worth. Under overload the lowest class is refused first.
# There are no thresholds here, because the agent finds the service's capacity by itself.

# The load balancer. Without this, every client has its address.
trustedProxies: [private]

# The first rule that matches applies. A request that matches none is normal.
routes:
  - match: POST /checkout/**
    priority: critical
  - match: /cart/**
    priority: high

  # The handler still runs, and sees current().degraded: it can serve cached results.
  - match: GET /search
    whenBusy: degrade

  # Crawlers come back later.
  - name: crawlers
    match:
      header:
        user-agent: '*bot*'
    priority: low

  - match: /reports/**
    priority: low
    maxConcurrency: 4

limits:
  # An exact count, which also covers /LOGIN and /login/.
  - name: login
    match: POST /login
    allow: 5/min
    per: ip
    algorithm: sliding-log
