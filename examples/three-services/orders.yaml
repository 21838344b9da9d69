# The class comes from the gateway, and goes on to the stock service.
trustedProxies: [127.0.0.1]
outbound:
  - host: ${NEXT_URL}
