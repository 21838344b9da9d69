admin: { port: '${ADMIN_PORT:-9464}' }

routes:
  - match: POST /checkout
    priority: critical
  - match: /search
    whenBusy: degrade
  - match: /reports/**
    priority: low

limits:
  - name: login
    match: POST /login
    allow: 5/s
    per: ip
