# Kempf et al., "QUIC on the Fast Lane": a chosen core gave up to 20% more than any core.
# Name more of your host's with, say, --sweep server.core=0,2,4,6.
format: 1
title: Pinned against unpinned, and the choice of core
stacks: [msquic, lsquic, quiche, picoquic]
pairs: same
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
parts:
  - name: pinned
    sweeps: {server.core: [0, 1]}
  - name: unpinned
    settings: {core: any}
