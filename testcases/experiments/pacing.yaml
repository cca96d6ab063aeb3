# From the talk that presented Linux's UDP GSO, pacing and zero-copy.
# The kernel must have the fq qdisc.
# Only quiche and its fork give each packet a departure time, and only BBR spreads those out.
format: 1
title: Pacing in the kernel with SO_TXTIME
stacks: [quiche, quiceh]
pairs: same
collect: [gaps]
sweeps: {server.txtime: [off, on]}
settings: {cc: bbr, size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
