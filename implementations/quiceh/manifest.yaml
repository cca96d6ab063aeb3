format: 1
url: https://github.com/frochet/quiceh
version: 2.0.7
origin: its makers' crate
datapaths: [udp, xdp, dpdk]
shares: [quiche]
abilities: [perf, repeat]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, zerocopy, hugepages, sink, http, cc, window, mtu, aes, msg_zerocopy, txtime, version,
  pacer, busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
