#!/bin/bash
# quicrig hands over a ready eth0. Under upstream's runner, the image prepares it.
if [ -z "${QUICRIG_CONTRACT:-}" ]; then
  read -r ipv4 ipv6 _ < <(hostname -I)
  ethtool -K eth0 tx off > /dev/null
  ip route replace 193.167.0.0/16 via "${ipv4%.*}.2"
  ip route del "${ipv4%.*}.0/24"
  ip -6 route replace fd00:cafe:cafe::/48 via "${ipv6%:*}:2"
  ip -6 route del "${ipv6%:*}:/64"
  mkdir -p /logs
fi
# Every TLS library here reads this as it loads. The bits are AES-NI, PCLMULQDQ and their wide forms.
if [ "${QUICRIG_AES:-}" = off ]; then
  export OPENSSL_ia32cap='~0x200000200000000:~0x60000000000'
fi
# Any other queueing discipline would ignore the departure times.
if [ "${QUICRIG_TXTIME:-}" = on ] && ! refusal=$(tc qdisc replace dev eth0 root fq flow_limit 4096 2>&1); then
  echo "txtime=on was asked for, but the kernel offers no fq qdisc ($refusal)" >&2
  exit 69
fi
# Our program is the interface's only one, and libxdp's dispatcher would need a bpffs.
export LIBXDP_SKIP_DISPATCHER=1
exec /usr/local/bin/endpoint
