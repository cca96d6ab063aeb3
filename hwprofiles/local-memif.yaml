# yaml-language-server: $schema=profile.schema.json
format: 1
description: Shared memory between two DPDK endpoints on this host. No packet meets the kernel.
mtu: 1500
server:
  attachment: memif
client:
  attachment: memif
