# Copy this to dbabot.yaml. docs/config.md describes every key.
dataDir: ./data

slack:
  botToken: ${SLACK_BOT_TOKEN}
  appToken: ${SLACK_APP_TOKEN}
  # channel: C0000000001 # where cards go when a request comes from a direct message
# monitoring:
#   port: 9464 # /healthz, /readyz and /metrics

roles: # Slack user IDs (U…) or user-group IDs (S…)
  operator: [U0000000001, U0000000002]
  approver: [U0000000001, U0000000002]

clusters:
  orders:
    engine: mysql
    members:
      db1: db1.example.com:3306
      db2: db2.example.com:3306
      db3: db3.example.com:3306
    user: dbabot
    password: ${ORDERS_PASSWORD}
    replication:
      user: repl
      password: ${ORDERS_REPL_PASSWORD}
    memory: 64G # of each host
    tls: verify
    # ca: ./mysql-ca.pem

  # events:
  #   engine: mongodb
  #   members:
  #     m1: m1.example.com:27017
  #     m2: m2.example.com:27017
  #     m3: m3.example.com:27017
  #   user: dbabot
  #   password: ${EVENTS_PASSWORD}
