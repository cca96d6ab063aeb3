format: 1
url: https://github.com/ngtcp2/ngtcp2
version: 1.22.1
origin: Debian's package
datapaths: [udp, xdp, dpdk]
abilities: [perf, repeat]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, zerocopy, hugepages, sink, http, cc, window, mtu, aes, msg_zerocopy, cipher,
  busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
