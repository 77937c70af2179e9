# yaml-language-server: $schema=../runbook.schema.json
# A large DELETE, in small transactions that replicas can follow. The demo has this runbook.
name: purge-orders
summary: Delete one writer's orders, a thousand at a time.
engine: mysql
db: shop
params:
  writer: { type: string, help: "Whose orders, such as imported." }
checks:
  - title: There is something to delete
    sql: SELECT COUNT(*) FROM orders WHERE writer = :writer
    expect: "> 0"
    remedy: /dba top-writers lists the writers.
steps:
  - title: Delete the orders
    sql: DELETE FROM orders WHERE writer = :writer LIMIT 1000
    repeat: until-no-rows
  - title: Refresh the statistics
    sql: ANALYZE TABLE orders
    undo: not-needed
    repeatable: true
