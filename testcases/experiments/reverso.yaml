# Rochet, "Contiguous Zero-Copy for Encrypted Transport Protocols", Figure 4: what a download costs
# the client's CPU. The paper's downloads filled a link of 1 Gbit/s for ten seconds.
format: 1
title: QUIC version 1 against VReverso
pairs: same
sweeps: {version: [1, vreverso]}
settings: {http: 3, size: 1250MB, repetitions: 20}
quick: {size: 512MiB, repetitions: 3}
parts:
  - {name: single-datagrams, stacks: [quiceh], settings: {client.gro: off, client.batch: off}}
  - {name: offloads, stacks: [quiceh]}
  - {name: dpdk, stacks: [quiceh-dpdk], profile: local-memif}
