format: 1
url: https://github.com/quinn-rs/quinn
version: 0.11.19
origin: its makers' crate
datapaths: [udp, xdp, dpdk]
http: ["0.9"]
abilities: [perf, repeat]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, zerocopy, hugepages, sink, cc, window, mtu, msg_zerocopy,
  busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
