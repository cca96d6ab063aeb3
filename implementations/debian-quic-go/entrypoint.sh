#!/bin/bash
source /peer/contract.sh

# The programs read TESTCASE and the log variables themselves, and know just these.
case ${ROLE:-}:${TESTCASE:-} in
  *:handshake | *:transfer | *:retry | *:multiconnect | *:resumption | *:zerortt) ;;
  *:chacha20 | *:http3 | *:versionnegotiation | client:keyupdate) ;;
  *) unsupported ;;
esac

prepare_network
if [[ $ROLE == server ]]; then
  exec /peer/server "${parameters[@]}"
fi
wait_for_simulator
exec /peer/client "${parameters[@]}" "${urls[@]}"
