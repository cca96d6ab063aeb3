# Makes every assumption that upstream's images make, and fails if one of them is wrong.
set -euxo pipefail

[ -t 0 ] && [ -t 1 ] || exit 1
[ "$(hostname)" = "$ROLE" ]
[ "$(env | grep -c '^QUICRIG_')" = 0 ]
: "${PROTOCOLS?}" "${REQUESTS?}" "${CRON?}" "${SSLKEYLOGFILE?}" "${QLOGDIR?}"
[ -s /certs/ca.pem ] && [ -w /downloads ] && [ ! -w /www ] || exit 1

ethtool -K eth0 tx off
read -r ipv4 ipv6 other <<< "$(hostname -I)"
[[ $ipv4 == *.*.*.* && $ipv6 == *:* && -z $other ]]
route add -net 193.167.0.0 netmask 255.255.0.0 gw "${ipv4%.*}.2"
route del -net "${ipv4%.*}.0" netmask 255.255.255.0
ip route add fd00:cafe:cafe::/48 via "${ipv6%:*}:2"
ip route del "${ipv6%:*}:/64"
mkdir -p /logs/qlog

# In every test both logs have a path: one that can be opened, and one that is a word if unquoted.
: >> "$SSLKEYLOGFILE"
[ -d "$QLOGDIR" ]
set -- --qlog-dir $QLOGDIR --cc cubic
[ "$3" = --cc ]

[ "$(getent ahosts server46 | grep -c DGRAM)" = 2 ]
if [ "$ROLE" = client ]; then
  for _ in $(seq 30); do
    (: > /dev/tcp/sim/57832) 2> /dev/null && exit 0
    sleep 1
  done
  exit 1
fi
