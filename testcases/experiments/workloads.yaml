# The papers measure one download. This asks the same of uploads, requests and handshakes.
format: 1
title: What bypass gains, by workload
pairs: same
tests: [bulkupload, requestrate, latency, handshakerate]
settings: {repetitions: 20}
quick: {size: 512MiB, duration: 1, repetitions: 3}
parts:
  # Busy polling tells the gain of never sleeping from that of leaving the kernel out.
  - name: sockets
    stacks: [msquic, lsquic, quiche, picoquic]
    sweeps: {busy_poll: [off, on]}
  - name: dpdk
    stacks: [msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
    profile: local-memif
