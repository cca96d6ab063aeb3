format: 1
url: https://github.com/private-octopus/picoquic
version: 1.1.53.0
origin: a third party's copy, in the source archive of aiopquic 0.6.1
datapaths: [udp, xdp, dpdk]
takes_source: true
abilities: [perf, repeat]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, zerocopy, hugepages, sink, http, cc, window, mtu, aes, msg_zerocopy, cipher,
  busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
