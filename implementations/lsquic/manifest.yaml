format: 1
url: https://github.com/litespeedtech/lsquic
version: 4.6.2
origin: a third party's patched copy, in the crate bun_lsquic_sys 0.1.12
datapaths: [udp, xdp, dpdk]
takes_source: true
abilities: [perf, repeat]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, zerocopy, hugepages, sink, http, cc, window, mtu, aes, msg_zerocopy,
  pacer, busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
