# Späth et al., "Kernel Bypass Surgery", Figure 3.
format: 1
title: GSO and GRO, on and off, against DPDK
pairs: same
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
parts:
  - name: sockets
    stacks: [msquic, lsquic, quiche, picoquic]
    sweeps: {gso: [off, on], gro: [off, on]}
  # On a veth DPDK would still pay the kernel for each packet. With --profile, both parts use that.
  - name: dpdk
    stacks: [msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
    profile: local-memif
