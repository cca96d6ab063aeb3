#!/bin/bash
set -eu
[[ $TESTCASE == @(transfer|perf) ]] || exit 127
# The same packet size, socket buffers and congestion control as the tuned endpoint has.
options=(-m 1500 -B 6815744 -G cubic)
if [ "$ROLE" = server ]; then
  exec picoquicdemo "${options[@]}" -p 443 -c /certs/cert.pem -k /certs/priv.key -w /www
fi
[ "${QUICRIG_SINK:-}" != none ] || options+=(-D)
IFS=/: read -r _ _ _ host port file <<< "$REQUESTS"
until (: < /dev/tcp/sim/57832) 2> /dev/null; do sleep 0.01; done
if [ "$TESTCASE" = perf ]; then
  # A thousand requests of 512 bytes, for 4,000 each.
  exec picoquicdemo "${options[@]}" -a perf "$host" "$port" '*1000:512:4000;'
fi
exec picoquicdemo "${options[@]}" -a hq-interop -o /downloads "$host" "$port" "/$file"
