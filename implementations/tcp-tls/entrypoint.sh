#!/bin/bash
source /peer/contract.sh

[[ ${TESTCASE:-} == transfer ]] || unsupported
prepare_network
if [[ $ROLE == server ]]; then
  exec nginx -c /peer/nginx.conf "${parameters[@]}"
fi
wait_for_simulator
fetch_with_curl --http1.1
