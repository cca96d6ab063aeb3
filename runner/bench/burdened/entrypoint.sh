#!/bin/bash
# Takes BURDEN_US of every 10 ms from the server's core, and holds its link to RATE.
set -eu

burden() {
  local pause until_us
  printf -v pause '0.%06d' $((10000 - BURDEN_US))
  exec 3<> <(:)
  while :; do
    until_us=$((${EPOCHREALTIME/./} + BURDEN_US))
    while ((${EPOCHREALTIME/./} < until_us)); do :; done
    read -r -t "$pause" -u 3 || :
  done
}

if [ "$ROLE" = server ]; then
  [ -z "$RATE" ] || tc qdisc add dev eth0 root tbf rate "$RATE" burst 128k latency 100ms
  ((BURDEN_US == 0)) || burden &
fi
exec bash /usr/local/bin/entrypoint.sh
