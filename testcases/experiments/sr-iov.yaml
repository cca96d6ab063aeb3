# Späth et al., "Kernel Bypass Surgery", Figure 5. Copy this file, and name your own two profiles.
format: 1
title: DPDK on a virtual function against a whole port
stacks: [msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
pairs: same
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
parts:
  - {name: ports, profile: e810-ports}
  - {name: vfs, profile: e810-vfs}
