# yaml-language-server: $schema=./schema.json
#
# An API with keys, on several instances. Quotas hold across all of them, through Redis.
redis: ${REDIS_URL}

# "spillway push public-api.yaml" gives every instance a new version of this file.
follow: public-api

trustedProxies: [private]

# Under overload, keys share capacity fairly, so one busy customer cannot hurt the rest.
caller:
  header: x-api-key

# Pages on these origins can read a 429 or 503, and its Retry-After.
corsOrigins: [https://app.example.com]

routes:
  - match: POST /v1/exports/**
    priority: low
    maxConcurrency: 8

  # A long poll spends its time waiting, so it holds no slot.
  - match: GET /v1/events
    longLived: true

# Every limit that matches applies.
limits:
  - name: key
    allow: 1000/min
    per: caller
    shared: true

  # The agent does not check keys, so this bounds a client that makes them up.
  - name: address
    allow: 200/s
    per: ip
