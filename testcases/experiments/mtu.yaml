# Larger packets spread the cost that each one has over more bytes.
# MsQuic and picoquic do not send packets much over 1,500 bytes.
format: 1
title: The MTU
stacks: [lsquic, quiche]
pairs: same
sweeps: {mtu: [1280, 1500, 3000, 6000, 9000]}
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
