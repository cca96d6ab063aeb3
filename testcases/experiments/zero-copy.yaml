# From the talk that presented Linux's UDP GSO, pacing and zero-copy.
# On a veth the kernel copies anyway,
# and each cell then says so.
format: 1
title: Sending with MSG_ZEROCOPY
stacks: [lsquic, quiche, picoquic]
pairs: same
sweeps: {server.msg_zerocopy: [off, on]}
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
