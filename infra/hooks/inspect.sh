#!/bin/sh
# An inspect hook for Linux. It only reads. In the config:
#   inspect: [./inspect.sh, ssh]    on the member's host, through ssh
#   inspect: ./inspect.sh           on the worker's own host
set -eu
if [ "${1:-}" = ssh ]; then exec ssh -o BatchMode=yes "$DBABOT_HOST" sh -s <"$0"; fi

echo "transparent_hugepages=$(cat /sys/kernel/mm/transparent_hugepage/enabled 2>/dev/null)"
echo "swappiness=$(cat /proc/sys/vm/swappiness 2>/dev/null)"

# What cannot be read is left out, and dbabot lists it as not checked.
pid=$(pgrep -o -x 'mysqld|mongod') || exit 0
echo "oom_score_adj=$(cat "/proc/$pid/oom_score_adj")"
if maps=$(cat "/proc/$pid/maps" 2>/dev/null); then
  echo "allocator=$(echo "$maps" | grep -o -m 1 -E 'jemalloc|tcmalloc' || echo 'the C library')"
fi
# mysqld works in its data folder.
echo "filesystem=$(stat -f -c %T "/proc/$pid/cwd/" 2>/dev/null)"
