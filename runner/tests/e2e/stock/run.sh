state() {
  ip -o link | cut -d: -f2 | cut -d@ -f1
  ip -o link | grep -o 'mtu [0-9]*'
  ip -o address | awk '{print $2, $4}'
  ip route show table all
  ip rule
  ip neighbour show nud permanent
  tc qdisc
  ethtool -k eth0
  cat /etc/hosts /etc/hostname /etc/resolv.conf
  stat -c '%n %a %u' /logs /downloads
  find /logs /downloads /tmp ! -name state.txt | sort
}

vandalise() {
  set -e
  ip link add leftover0 type veth peer name leftover1
  ip address add 192.0.2.1/24 dev lo
  ip rule add to 193.167.0.0/16 prohibit
  ip neighbour replace 193.167.0.9 lladdr 02:00:00:00:00:09 dev eth0
  tc qdisc add dev lo root tbf rate 8kbit burst 2k limit 2k
  ethtool -K eth0 sg off
  ip link set eth0 mtu 1300
  echo '192.0.2.1 server4' > /etc/hosts
  echo vandal > /etc/hostname
  mkdir /downloads/leftover /tmp/leftover
  chmod 500 /logs /downloads
  echo vandalised
}

flip_one_byte() {
  cp -r /www /tmp/www
  perl -e 'open F, "+<", $ARGV[0]; seek F, 777, 0; read F, $b, 1; seek F, 777, 0; print F $b ^ "\1"' /tmp/www/*
  export QUICRIG_WWW=/tmp/www
}

pester() {
  for path in ../certs/priv.key /certs/priv.key x/../../certs/priv.key %2e%2e/certs/priv.key; do
    REQUESTS="https://server4:443/$path" endpoint && exit 1
    [ ! -s /downloads/priv.key ] || exit 1
  done
  rm -f /downloads/*
  perl -MSocket -e '
    srand 1; socket S, AF_INET, SOCK_DGRAM, 0; connect S, sockaddr_in 443, inet_aton "server4";
    @starts = ("", "\x40", "\xc0\0\0\0\1\x08", "\xc0\0\0\0\1\xff", "\xe0\0\0\0\1\0\0", "\x80\0\0\0\0", "\xf0\1\2\3\4");
    for (1 .. 3000) {
      $length = $_ % 3 ? 1200 + rand 250 : rand 60;
      send S, $starts[$_ % @starts] . pack("C*", map { rand 256 } 1 .. $length), 0;
      select undef, undef, undef, 0.0001;
    }'
}

# Both hogs stop by themselves, in case their limits are not in force.
eat_memory() {
  perl -e 'push @kept, "x" x (1 << 20) for 1 .. 3000'
}

fork_and_fork() {
  perl -e 'for (1 .. 1500) { $pid = fork; exec "sleep", 300 if defined $pid && !$pid } sleep 300'
}

serve_over_tcp() {
  perl -MIO::Socket::INET -e '
    $listener = IO::Socket::INET->new(LocalPort => 443, Listen => 1);
    open STDOUT, ">&", scalar $listener->accept; exec "cat", </www/*>'
}

# More than the folder holds, and the key log only at the end.
fill_logs() {
  for _ in $(seq 30); do head -c 20M /dev/zero >> /logs/debug.log || exit 1; sleep 0.02; done
  SSLKEYLOGFILE=/tmp/keys endpoint && cp /tmp/keys "$SSLKEYLOGFILE"
}

report_time() {
  endpoint && perl -pi -e "s/(\"elapsed_ns\": *)(\\d+)/\$1 . int \$2 * $1/e" /logs/report.json
}

until_sent() {
  until [ "$(awk '/eth0/ { print $10 }' /proc/net/dev)" -gt "$1" ]; do sleep 0.05; done
}

until_stopped() {
  "$@" endpoint &
  trap 'kill $!' TERM
  wait || wait
}

case ${BEHAVIOUR:-} in
  eats-memory) eat_memory; exit ;;
  forks) fork_and_fork; exit ;;
  lacks-command-quietly) exec &> /logs/shell.txt; no-such-program; exit ;;
  exits) echo 'bad configuration'; exit 3 ;;
  pretends) exit 0 ;;
  declines) exit 127 ;;
  lacks-command) no-such-program; exit ;;
  hangs) trap '' TERM INT; while :; do sleep 1; done ;;
  floods-console) yes 'all work and no play' | head -c 3M ;;
  floods-logs) for n in $(seq 1100); do : > "/logs/$n"; done; truncate -s 1T /logs/sparse ;;
  leaves-odd-files)
    ln -s /etc/passwd /logs/link; ln -s /etc /logs/folder-link; mkfifo /logs/pipe; : > $'/logs/\xff\n'
    ln -s /etc/passwd "/downloads/${REQUESTS##*/}"; exit 0 ;;
  records-state) state > /tmp/state.txt; cp /tmp/state.txt /logs/; [ "$ROLE" = server ] || trap vandalise EXIT ;;
  lists-files) find /www -type f ;;
  asks-for-routes)
    ip -o link; ip -6 route
    for address in 192.0.2.1 198.51.100.1 2001:db8::1; do ip route get $address && exit 1; done ;;
esac

[ -n "${QUICRIG_CONTRACT:-}" ] || bash /setup.sh || exit 1
# A direct link has fixed neighbours. A qlog of a large transfer would only cost time there.
[ -z "$(ip neighbour show nud permanent)" ] || [ "${BEHAVIOUR:-}" = logs-packets ] || QLOGDIR=
case ${BEHAVIOUR:-} in
  logs-packets) ;;
  fills-logs) fill_logs; exit ;;
  crawls) tc qdisc add dev eth0 root tbf rate 20mbit burst 128k latency 50ms || exit ;;
  uses-tcp)
    [ "$ROLE" = server ] || exec cat < /dev/tcp/server4/443 > "/downloads/${REQUESTS##*/}"
    serve_over_tcp & ;;
  crashes-at-last) endpoint; sh -c 'kill -SEGV $$'; exit ;;
  hangs-at-last) endpoint; sleep 300 ;;
  drops-root)
    env; grep CapBnd /proc/self/status
    trap 'sleep 2; echo flushed; exit' TERM
    setpriv --reuid=1000 env SSLKEYLOGFILE= endpoint & wait; exit ;;
  panics) endpoint & until_sent 300000; panic; exit ;;
  pesters) pester ;;
  flips) flip_one_byte ;;
  records-state) [ "$ROLE" = server ] || { endpoint; exit; } ;;
  reports-offload) [ "$ROLE" = server ] || ethtool -k eth0 > /logs/offload.txt ;;
  understates-time) report_time 0.9; exit ;;
  overstates-time) report_time 1.1; exit ;;
  hides-gso) until_stopped env -u QUICRIG_GSO; sed -i 's/"gso": *"on"/"gso": "off"/' /logs/report.json; exit ;;
  overcounts) endpoint; perl -pi -e 's/("requests": *)(\d+)/$1 . 2 * $2/e' /logs/report.json; exit ;;
  lacks-gaps) unset QUICRIG_GAPS ;;
  boasts) endpoint; sed -i 's/"elapsed_ns": *[0-9]*/"elapsed_ns": 1000/' /logs/report.json; exit ;;
  ignores-settings) unset QUICRIG_GSO ;;
esac
exec endpoint
