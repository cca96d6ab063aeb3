# Faults that hide most other points.
case ${CRON:-}:$ROLE:$TESTCASE in
  early:server:http3) no-such-program; exit ;;
  early:server:*) trap exit TERM; sleep 600 & wait ;;
  early:client:*) exit 127 ;;
esac

# Faults that show only once a direct link has worked.
if [ "${CRON:-}" = last ]; then
  case ${QUICRIG_TEST#contract-}:${QUICRIG_DPDK_DEVICE:-}:$REQUESTS in
    direct6:* | *:net_memif* | *size=* | bulkupload:*) exit 1 ;;
    bulkgoodput:*) endpoint; sed -i -E 's/("elapsed_ns": ?[0-9]+)[0-9]/\1/' /logs/report.json; exit ;;
  esac
  exec endpoint
fi

# Runs the endpoint, and returns when it has ended.
endpoint_first() {
  endpoint &
  trap 'kill $!' TERM
  wait || wait
}

case $ROLE:${QUICRIG_TEST#contract-}:$QUICRIG_DATAPATH in
  server:handshake:*)
    mkdir /tmp/www
    for file in /www/*; do echo wrong > "/tmp/www/${file##*/}"; done
    export QUICRIG_WWW=/tmp/www ;;
  server:http3:*) QLOGDIR='' endpoint_first; rm /logs/report.json; exit ;;
  server:transfer:*) QLOGDIR='' endpoint_first; sed -i 's/.$/x/' "$SSLKEYLOGFILE"; exit ;;
  server:direct:udp) unset QUICRIG_GSO ;;
  server:direct:dpdk) export QUICRIG_DATAPATH=udp ;;
  client:handshake:*) endpoint; rm /downloads/*; exit ;;
  client:http3:*) endpoint; exit 5 ;;
  client:unknown-client:*) export TESTCASE=transfer ;;
  client:ipv6:*) echo 'no such host'; exit 1 ;;
  client:direct:*) mkdir "$QLOGDIR" || exit ;;
esac
[ "$ROLE" = server ] || unset SSLKEYLOGFILE
exec endpoint
