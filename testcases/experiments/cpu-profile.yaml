# Späth et al., "Kernel Bypass Surgery", Figures 4 and 6.
format: 1
title: Where the CPU's time goes, with offloads and with DPDK
pairs: same
collect: [perf]
settings: {size: 1GiB, repetitions: 10}
quick: {size: 512MiB, repetitions: 1}
parts:
  - name: sockets
    stacks: [msquic, lsquic, quiche, picoquic]
    sweeps: {gso: [off, on], gro: [off, on]}
  - name: dpdk
    stacks: [msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
    profile: local-memif
