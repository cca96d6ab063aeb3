#!/bin/bash
source /peer/contract.sh

case ${ROLE:-}:${TESTCASE:-} in
  server:handshake | server:transfer | server:multiconnect | server:resumption) ;;
  server:http3 | server:versionnegotiation) ;;
  server:retry) echo 'quic_retry on;' ;;
  server:chacha20) echo 'ssl_conf_command Ciphersuites TLS_CHACHA20_POLY1305_SHA256;' ;;
  *) unsupported >&2 ;;
esac > /run/testcase.conf

# Before Linux 6.11, GSO needs checksum offload. A direct link gets back what it has at this point.
has_gso() {
  [[ $(ethtool -k eth0) == *'tx-checksumming: on'* ]] || dpkg --compare-versions "$(uname -r)" ge 6.11
}

# Only a measurement on a direct link asks for no qlog.
if [[ -z ${QLOGDIR:-} ]]; then
  # A stream has no more than this in flight. It would flood the simulator's queue.
  echo 'http3_stream_buffer_size 1m;'
  echo 'open_file_cache max=16;'
  has_gso && echo 'quic_gso on;' || echo 'quic_gso off;'
fi >> /run/testcase.conf

prepare_network
cat /run/testcase.conf
exec nginx -c /peer/nginx.conf "${parameters[@]}"
