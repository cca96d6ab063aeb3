# Späth et al. warn that GSO and DPDK make traffic burstier, and do not measure what that costs.
# These three stacks can switch their pacers off. On a veth, DPDK sends through AF_XDP.
format: 1
title: Bursts behind a shallow queue
pairs: same
settings: {delay: 10ms, bandwidth: 1Gbps, repetitions: 10}
sweeps: {queue: [0.1bdp, 0.25bdp, 0.5bdp, 1bdp, 2bdp], server.pacer: [on, off]}
quick: {size: 128MiB, repetitions: 1}
parts:
  - {name: plain, stacks: [lsquic, quiceh], settings: {gso: off, gro: off, batch: off}}
  - {name: gso, stacks: [lsquic, msquic, quiceh], settings: {gso: on, gro: on}}
  - {name: xdp, stacks: [lsquic-xdp, msquic-xdp, quiceh-xdp]}
  - {name: dpdk, stacks: [lsquic-dpdk, msquic-dpdk, quiceh-dpdk]}
