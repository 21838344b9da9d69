# yaml-language-server: $schema=./schema.json
#
# An internal gRPC service. A method is a path, and metadata are headers.
# grpc.health.v1.Health/Check always passes.

# Callers on the private network pass on their priority and their deadline.
trustedCallers: [private]

caller:
  header: x-service-name

routes:
  - match: /shop.Orders/Place
    priority: critical
  - match: /shop.Reports/*
    priority: low
  - match:
      header:
        x-traffic: batch
    priority: low

# Calls that this service makes. Only the hosts listed are guarded.
outbound:
  - host: payments.internal:8080
    allow: 200/s
    breaker:
      openAt: 50%
      retryAfter: 10s
