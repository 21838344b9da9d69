# yaml-language-server: $schema=./schema.json
#
# The first policy to deploy. It decides and counts, but refuses and delays nothing.
# Watch the live page for a few days, then change the mode to enforce: no restart is needed.
mode: shadow

# http://127.0.0.1:9464 shows what would have been refused, and why.
admin:
  port: ${SPILLWAY_ADMIN_PORT:-9464}
