routes:
  - match: POST /reset # someone is locked out
    priority: critical
  - match: GET /suggestion # a hint beside a form
    priority: low
  # Everything else, such as GET /password, is normal.

admin:
  port: ${ADMIN_PORT:-9464} # the live page
