# yaml-language-server: $schema=dbabot.schema.json
# docs/reference/config.md describes every key, and "dbabot doctor" checks this file against the live systems.
# Any value may come from ${file:PATH}, relative to this file, or from ${ENVIRONMENT_VARIABLE}.

dataDir: ./data # the audit trail, the signing key and Temporal's state: back it up

slack:
  botToken: ${file:secrets/slack-bot-token} # xoxb-…
  appToken: ${file:secrets/slack-app-token} # xapp-…
  # channel: C0000000001 # for cards that are asked for in a direct message, or on the command line

roles: # Slack user IDs (U…) or user-group IDs (S…)
  operator: [U0000000001, U0000000002] # may ask for runs
  approver: [U0000000001, U0000000002] # may approve the runs of others
  # breakGlass: [U0000000001] # may run alone in an emergency, which is announced and has to be reviewed
# logins: # who is who on the command line
#   dba-on-call: U0000000001

# watch: # posts what /dba status finds, without being asked
#   channel: C0000000001
#   mention: [U0000000001]

# readiness: # a regular report on which clusters could not switch over
#   schedule: Mon-Fri 08:00 Europe/Berlin
#   channel: C0000000001

# runbooks: [./runbooks] # your own: "dbabot new-runbook NAME" writes one
# perRunbook:
#   backup: { approvals: 0 }

# monitoring:
#   port: 9464 # /healthz, /readyz and /metrics

# backups: # or s3: { bucket: backups, region: eu-central-1 }
#   folder: ./backups
#   schedule: daily 02:00 Europe/Berlin
#   channel: C0000000001
#   keep: 7
# imports: # the only place that import-table reads from
#   folder: ./imports

clusters:
  orders:
    engine: mysql
    members:
      db1: db1.example.com:3306
      db2: db2.example.com:3306
      db3: db3.example.com:3306
    user: dbabot
    password: ${file:secrets/mysql-password}
    replication: # the account that a demoted primary replicates with
      user: repl
      password: ${file:secrets/mysql-repl-password}
    # data: # for backups, recovery, imports, schema changes, access and your own runbooks
    #   user: dbabot_data
    #   password: ${file:secrets/mysql-data-password}
    # access: { reader: 8h } # the roles that grant-access may give, and for how long
    # proxysql: # holds writes during a switchover
    #   admins: [proxy1.example.com:6032, proxy2.example.com:6032]
    #   user: dbabot
    #   password: ${PROXY_PASSWORD}
    #   tls: required
    #   writers: 10 # hostgroups
    #   readers: 20
    # mysqlsh: # for an InnoDB ReplicaSet
    #   user: dbabot_shell
    #   password: ${file:secrets/mysql-shell-password}
    memory: 64G # of each host
    tls: verify # MySQL's self-generated certificates pass only "required", which does not verify them
    # ca: ./mysql-ca.pem
    # cert: ./dbabot.pem # and key, where the servers ask for a certificate
    labels: { env: prod } # for /dba fleet
    # approvals: 2 # or 0 for a sandbox
    # requireReason: true
    # channels: [C0000000001]
    # windows: ["Sat,Sun 01:00-05:00 Europe/Berlin"]

  # events:
  #   engine: mongodb
  #   members:
  #     m1: m1.example.com:27017
  #     m2: m2.example.com:27017
  #     m3: m3.example.com:27017
  #   user: dbabot
  #   password: ${file:secrets/mongodb-password}
  #   data: { user: dbabot_data, password: "${file:secrets/mongodb-data-password}" }
