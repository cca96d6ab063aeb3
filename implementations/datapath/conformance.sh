#!/bin/bash
# Runs the conformance checks between two new network namespaces, which nothing else can reach.
# Needs NET_ADMIN, SYS_ADMIN and IPC_LOCK.
#
#   conformance.sh PROGRAM "DRIVER'S VARIABLES" "REFLECTOR'S VARIABLES" [ANOTHER REFLECTOR]
set -euo pipefail
[ -n "${IN_OWN_NAMESPACE:-}" ] || IN_OWN_NAMESPACE=1 exec unshare --net bash "$0" "$@"
program=$1
reflect=("${4:-$program}" reflect)
read -ra driver <<< "$2"
read -ra reflector <<< "$3"
export LIBXDP_SKIP_DISPATCHER=1 QUICRIG_IDLE=sleep

exec 3< <(exec unshare --net sh -c 'echo made; exec sleep 600')
far=$!
trap 'kill "$far" ${reflecting:-} 2> /dev/null || true' EXIT
read -r _ <&3
# With equal indexes, the kernel may take a second to notice the carrier.
ip link add eth0 index 101 type veth peer name eth0 index 102 netns "$far"

configure() {
  local in_namespace=(nsenter --net="/proc/$1/ns/net")
  "${in_namespace[@]}" ip address add "192.0.2.$2/24" dev eth0
  "${in_namespace[@]}" ip address add "2001:db8::$2/64" dev eth0 nodad
  "${in_namespace[@]}" ip link set eth0 up
  [[ $3 != *QUICRIG_DATAPATH* ]] || "${in_namespace[@]}" ethtool -K eth0 tx off > /dev/null
}
configure $$ 1 "$3"
configure "$far" 2 "$2"

exec 4< <(exec nsenter --net="/proc/$far/ns/net" env "${reflector[@]}" \
  QUICRIG_IPV4=192.0.2.2/24 QUICRIG_IPV6=2001:db8::2/64 "${reflect[@]}")
reflecting=$!
read -r ready <&4
echo "the reflector is $ready"
env "${driver[@]}" QUICRIG_IPV4=192.0.2.1/24 QUICRIG_IPV6=2001:db8::1/64 \
  "$program" drive 192.0.2.2 2001:db8::2

[[ $3 == *DATAPATH=xdp* ]] || exit 0
in_far() { nsenter --net="/proc/$far/ns/net" "$@"; }
counter() { in_far nstat --ignore --zeros --noupdate "$1" | awk 'NR == 2 { print $2 }'; }
has_program() { [[ $(in_far ip link show eth0) == *prog/xdp* ]]; }
within_5_s() {
  for _ in {1..100}; do "$@" && return; sleep 0.05; done
  return 1
}
kernel_got_the_strays() { [ "$(counter UdpNoPorts) $(counter Udp6NoPorts)" = "1 1" ]; }
is_detached() { ! has_program; }

has_program
for address in 192.0.2.2 2001:db8::2; do
  echo stray > "/dev/udp/$address/9"
  [[ $(timeout 10 bash -c ": < /dev/tcp/$address/443" 2>&1) == *refused* ]]
done
within_5_s kernel_got_the_strays
echo "other traffic reaches the kernel"
kill -KILL "$reflecting"
within_5_s is_detached
echo "no program stays attached"
