# GSO joins only one connection's packets, so sockets lose it as the requests spread out.
format: 1
title: What bypass gains, by the number of connections
pairs: same
tests: [requestrate]
settings: {streams: 1, repetitions: 20}
sweeps: {connections: [1, 10, 100, 1000, 10000]}
quick: {duration: 1, repetitions: 3}
parts:
  - name: sockets
    stacks: [msquic, lsquic, quiche, picoquic]
  - name: dpdk
    stacks: [msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
    profile: local-memif
