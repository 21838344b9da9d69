routes:
  # The app names the class of these requests, with admit().
  - { match: /graphql, priority: deferred }
  - { match: /trpc/**, priority: deferred }
  - { match: /api/**, priority: deferred }
