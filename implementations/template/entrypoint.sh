#!/bin/bash
# Turns the runner's variables into your program's command line.
set -euo pipefail
source /stack/network.sh

# Logging would spoil bulkgoodput, so with `logs: optional` in the manifest both are empty there.
options=(${SSLKEYLOGFILE:+"--keylog=$SSLKEYLOGFILE"} ${QLOGDIR:+"--qlog-dir=$QLOGDIR"})

# Exit status 127 says "unsupported". Add each test case as your stack learns it: chacha20,
# connectionmigration, ecn, http3, keyupdate, multiconnect, resumption, v2, versionnegotiation
# and zerortt.
case ${TESTCASE:-} in
  handshake | transfer) ;;
  retry) options+=(--retry) ;;
  *) exit 127 ;;
esac

prepare_network

# With `exec`, the program gets the SIGTERM that ends a test, and can finish its logs.
if [[ $ROLE == server ]]; then
  # Serve /www on UDP port 443, over IPv4 and IPv6.
  exec python3 /stack/example.py "${options[@]}" \
    --serve=/www --certificate=/certs/cert.pem --key=/certs/priv.key
fi

# Fetch every URL over one connection, store each under its last part, and exit with 0.
read -ra urls <<< "$REQUESTS"
[[ ${QUICRIG_SINK:-} == none ]] || options+=(--downloads=/downloads)
wait_for_simulator
exec python3 /stack/example.py "${options[@]}" --ca=/certs/ca.pem "${urls[@]}"
