# yaml-language-server: $schema=./schema.json
#
# A service in a pod, behind an ingress or a mesh. Mount this file from a ConfigMap, without subPath,
# and name it in SPILLWAY_POLICY: edits then apply with no restart.
# GET /health, /healthz, /livez and /readyz always pass, and need no rule.

# Shares of the container's limits.
targets:
  cpu: 90% # under the quota, so the kernel does not throttle the process
  memory: 85% # sheds before the kernel kills it

# The sidecar and the pod network. Their X-Forwarded-For counts.
trustedProxies: [loopback, private]

routes:
  - match: GET /metrics
    priority: exempt

# Prometheus scrapes /metrics on this port from outside the pod. Keep it out of the Service.
admin:
  port: 9464
  host: 0.0.0.0

log:
  format: json
