#!/usr/bin/env bash
# A stand-in for gh-ost, with its options, its tables, its flag files and its status line. It follows no writes.
set -euo pipefail
declare -A option
for word; do [[ $word =~ ^--([a-z-]+)=?(.*) ]] && option[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}; done
sql() { mysql --defaults-file="${option[conf]}" -h "${option[host]}" -P "${option[port]}" "${option[database]}" -e "$1"; }
await_no() { while [ -e "${option[$1]}" ]; do [ ! -e "${option[panic-flag-file]}" ] || exit 1; sleep 0.1; done; }
table=${option[table]}

sql "DROP TABLE IF EXISTS _${table}_gho; CREATE TABLE _${table}_gho LIKE $table; ALTER TABLE _${table}_gho ${option[alter]}"
echo 'Copy: 0/1 0.0%; State: migrating'
sleep 1
await_no throttle-flag-file
sql "INSERT INTO _${table}_gho SELECT * FROM $table"
echo 'Copy: 1/1 100.0%; State: postponing cut-over'
await_no postpone-cut-over-flag-file
sql "RENAME TABLE $table TO _${table}_del, _${table}_gho TO $table"
