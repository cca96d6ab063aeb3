format: 1
url: https://github.com/cloudflare/quiche
version: 0.30.0
origin: its makers' crate
datapaths: [udp, xdp, dpdk]
abilities: [perf, repeat]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, zerocopy, hugepages, sink, http, cc, window, mtu, aes, msg_zerocopy, txtime,
  busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
