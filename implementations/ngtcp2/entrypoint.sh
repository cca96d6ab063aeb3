#!/bin/bash
source /peer/contract.sh

options=(--quiet ${QLOGDIR:+"--qlog-dir=$QLOGDIR"})
# Every other test is in HTTP/0.9, which Debian's two programs refuse.
case ${ROLE:-}:${TESTCASE:-} in
  server:http3 | client:http3 | server:versionnegotiation) ;;
  client:versionnegotiation) options+=(--version=0x1a2a3a4a) ;;
  *) unsupported ;;
esac

prepare_network
if [[ $ROLE == server ]]; then
  exec gtlsserver "${options[@]}" --htdocs=/www --mime-types-file=/dev/null "${parameters[@]}" \
    '*' 443 /certs/priv.key /certs/cert.pem
fi

is_discarding || options+=(--download=/downloads)
IFS=/: read -r _ _ _ host port _ <<< "${urls[0]}"
wait_for_simulator
exec gtlsclient "${options[@]}" --exit-on-all-streams-close "${parameters[@]}" \
  "$host" "$port" "${urls[@]}"
