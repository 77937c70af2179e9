# yaml-language-server: $schema=../runbook.schema.json
# Hides an index first. If queries suffer, Reject at the second gate shows it again at once.
name: retire-index
summary: Hide a MongoDB index, and drop it after a second approval.
engine: mongodb
db: app
params:
  collection: { type: string, help: The collection. }
  index: { type: string, help: The name of the index. }
steps:
  - title: Hide the index
    command: { collMod: ":collection", index: { name: ":index", hidden: true } }
    undo:
      command: { collMod: ":collection", index: { name: ":index", hidden: false } }
    repeatable: true
  - title: Drop the index
    approve: Queries have done well without it. Building it again can take hours.
    command: { dropIndexes: ":collection", index: ":index" }
