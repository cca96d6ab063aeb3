# yaml-language-server: $schema=profile.schema.json
format: 1
description: A veth pair on this host. DPDK reaches it through net_af_xdp.
mtu: 1500
server:
  attachment: veth
client:
  attachment: veth
