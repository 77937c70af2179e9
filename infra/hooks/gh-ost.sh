#!/usr/bin/env bash
# A copyTable hook for gh-ost. It needs gh-ost, mysql and setsid on the worker's host, and in the hook's env:
#   GH_OST_CONF  a file with [client], user= and password=, of an account with what gh-ost asks for
#   GH_OST_DIR   a folder for each copy's log and flags. With several workers, run this on one host, through ssh
#   GH_OST_ARGS  optional: more options, such as --ssl
set -euo pipefail

folder=$GH_OST_DIR/$DBABOT_RUN
mkdir -p "$folder"
cd "$folder"

is_running() { [ -s pid ] && kill -0 "$(cat pid)" 2>/dev/null; }
await_end() { while is_running; do sleep 0.1; done; }
quoted() { printf '`%s`' "${1//\`/\`\`}"; }

case $DBABOT_ACTION in
  start)
    touch postpone
    # shellcheck disable=SC2086
    setsid gh-ost --execute --conf="$GH_OST_CONF" --host="$DBABOT_HOST" --port="$DBABOT_PORT" \
      --allow-on-master --assume-rbr --assume-master-host="$DBABOT_HOST:$DBABOT_PORT" \
      --database="$DBABOT_DATABASE" --table="$DBABOT_TABLE" --alter="$DBABOT_CHANGE" --approve-renamed-columns \
      --postpone-cut-over-flag-file=postpone --throttle-flag-file=throttle --panic-flag-file=panic \
      --cut-over-lock-timeout-seconds=1 --serve-socket-file=socket --initially-drop-socket-file \
      --initially-drop-ghost-table ${GH_OST_ARGS:-} </dev/null >log 2>&1 &
    echo $! >pid
    ;;
  status)
    if [ "$DBABOT_THROTTLE" = yes ]; then touch throttle; else rm -f throttle; fi
    line=$(grep -a '^Copy: ' log 2>/dev/null | tail -n 1 || true)
    if ! is_running; then
      echo "gone $(grep -a -m 1 FATAL log 2>/dev/null || true)"
    elif [[ $line == *'State: postponing cut-over'* ]]; then
      echo ready
    else
      [[ $line =~ ([0-9.]+)% ]] && echo "copying ${BASH_REMATCH[1]}" || echo 'copying 0'
    fi
    ;;
  swap)
    rm -f postpone throttle
    await_end
    ;;
  remove)
    touch panic
    await_end
    for ending in gho ghc del; do
      echo "DROP TABLE IF EXISTS $(quoted "$DBABOT_DATABASE").$(quoted "_${DBABOT_TABLE}_$ending");"
    done | mysql --defaults-file="$GH_OST_CONF" --host="$DBABOT_HOST" --port="$DBABOT_PORT"
    ;;
esac
