# yaml-language-server: $schema=profile.schema.json
# The testbed of Späth et al., "Kernel Bypass Surgery": two hosts, each with an Intel E810, joined
# by one fibre. Not tried on that card. Copy this file, and put in your own hosts and ports.
format: 1
description: Two hosts over SSH, each giving a whole Intel E810 port. A template.
mtu: 1500
server:
  host: server.example     # whatever `ssh` takes, so a name from ~/.ssh/config will do
  attachment: port
  port: 0000:3b:00.0       # `quicrig hw discover --host NAME` lists them
  ipv4: 10.0.0.10/24
  hugepages: 1GiB          # kept free on the card's NUMA node, if a DPDK endpoint runs
  dpdk: &table-2           # the paper's Table II, which are also the defaults
    burst: 32
    mbufs: 16383
    mbuf_cache: 256
    descriptors: 4096
    tx_ring: 4096
  tuning: &tuning
    rmem_max: 6815744      # 32 times Linux's default, for stock images that set no size
    rmem_default: 6815744
    rings: {rx: 4096, tx: 4096}
    governor: performance
client:
  host: client.example
  attachment: port
  port: 0000:3b:00.0
  ipv4: 10.0.0.11/24
  hugepages: 1GiB
  dpdk: *table-2
  tuning: *tuning
# The paper also feeds a third host from an optical splitter:
# capture:
#   host: capture.example
#   port: 0000:3b:00.0
