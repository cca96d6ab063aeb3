#!/bin/bash
source /peer/contract.sh

# haproxy.cfg reads these two. OpenSSL would put AES-256 first, and the other stacks use AES-128.
export RETRY='' CIPHERS=TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256
case ${ROLE:-}:${TESTCASE:-} in
  server:handshake | server:transfer | server:multiconnect | server:resumption) ;;
  server:http3 | server:versionnegotiation) ;;
  server:retry) RETRY=quic-force-retry ;;
  server:chacha20) CIPHERS=TLS_CHACHA20_POLY1305_SHA256 ;;
  *) unsupported ;;
esac

prepare_network
cat /certs/cert.pem /certs/priv.key > /run/server.pem
# It returns once it listens.
nginx -c /peer/origin.conf
exec haproxy -db -f /peer/haproxy.cfg "${parameters[@]}"
