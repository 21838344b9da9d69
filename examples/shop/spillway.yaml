routes:
  - match: POST /checkout
    priority: critical
  - match: POST /payments
    priority: critical
  - match: /reports/**
    priority: low
  - match: /recommendations
    priority: low
  # Everything else is normal. Nothing here names the pool or says which routes use it.

admin:
  port: ${ADMIN_PORT:-9464} # the live page
