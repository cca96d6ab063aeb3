#!/bin/bash
source /peer/contract.sh

# Every other test is in HTTP/0.9, which curl does not speak over QUIC.
[[ ${ROLE:-}:${TESTCASE:-} == client:http3 ]] || unsupported
prepare_network
wait_for_simulator
fetch_with_curl --http3-only --parallel
