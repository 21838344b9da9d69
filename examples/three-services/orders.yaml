# The class comes from the gateway, and goes on to the stock service.
trustedCallers: [127.0.0.1]
outbound:
  - host: ${NEXT_URL}
