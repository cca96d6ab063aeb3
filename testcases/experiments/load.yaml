format: 1
title: Latency against load
pairs: same
tests: [latency]
settings: {connections: 10, repetitions: 20}
sweeps: {load: [1000, 10000, 30000, 100000, 200000]}
quick: {duration: 1, repetitions: 3}
parts:
  - name: sockets
    stacks: [msquic, lsquic, quiche, picoquic]
  - name: dpdk
    stacks: [msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
    profile: local-memif
