# Späth et al., "Kernel Bypass Surgery", Figure 7. Only a profile with a capture host sees the wire.
format: 1
title: The spacing of packets, with and without DPDK
stacks: [msquic, lsquic, quiche, picoquic, msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
pairs: same
collect: [gaps]
settings: {size: 1GiB, repetitions: 10}
quick: {size: 512MiB, repetitions: 1}
