# The edge decides each request's class. It trusts nobody's headers.
routes:
  - match: /checkout
    priority: critical
  - match: /browse
    priority: low
outbound:
  - host: ${NEXT_URL}
