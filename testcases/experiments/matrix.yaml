# Späth et al., "Kernel Bypass Surgery", Figure 2. The paper had two hosts: give it a --profile.
format: 1
title: Four stacks against each other, with and without DPDK
stacks: [msquic, lsquic, quiche, picoquic, msquic-dpdk, lsquic-dpdk, quiche-dpdk, picoquic-dpdk]
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
