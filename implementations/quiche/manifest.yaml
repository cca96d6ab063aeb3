format: 1
url: https://github.com/cloudflare/quiche
version: 0.30.0
origin: its makers' crate
datapaths: [udp, dpdk]
settings: [gso, gro, batch, ecn, rcvbuf, sndbuf, hugepages, sink, http, cc, window]
