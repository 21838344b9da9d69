# yaml-language-server: $schema=./schema.json
#
# A WebSocket or TCP gateway whose clients all reconnect at once after an outage.
connections:
  # New connections reach the app at an even rate. With auto, the rate follows the load.
  pace: 1000/s
  max: 20000

routes:
  # Clients that already have a session are cheap to restore, so they go first.
  - match: POST /session/resume
    priority: high
