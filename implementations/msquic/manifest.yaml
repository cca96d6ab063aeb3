format: 1
url: https://github.com/microsoft/msquic
version: 2.5.1
origin: its makers' crate, with the trace-only QuicStreamSetGetFlowControlSummary replaced by a stub,
  and slots of 8 ms in its timer wheel
datapaths: [udp, xdp, dpdk]
http: ["0.9"]
abilities: [perf, repeat]
settings: [gso, gro, ecn, rcvbuf, sndbuf, hugepages, zerocopy, sink, cc, window, mtu, aes, cipher,
  pacer, busy_poll, dpdk_burst, dpdk_mbufs, dpdk_mbuf_cache, dpdk_descriptors, dpdk_tx_ring]
