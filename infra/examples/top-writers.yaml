# yaml-language-server: $schema=../runbook.schema.json
# A lookup: it has only a query, so it needs no approval. The demo has it too.
name: top-writers
summary: Who has written the most orders.
engine: mysql
params:
  limit: { type: integer, min: 1, max: 100, default: 10, help: How many to list. }
query: SELECT writer, COUNT(*) AS orders FROM shop.orders GROUP BY writer ORDER BY orders DESC LIMIT :limit
