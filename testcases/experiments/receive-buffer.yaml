# Kempf et al., "QUIC on the Fast Lane": Linux's default of 208 KiB is an order of magnitude too small.
format: 1
title: The size of the client's receive buffer
stacks: [msquic, lsquic, quiche, picoquic]
pairs: same
sweeps: {client.rcvbuf: [208KiB, 416KiB, 832KiB, 1664KiB, 3328KiB, 6656KiB, 13312KiB]}
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
