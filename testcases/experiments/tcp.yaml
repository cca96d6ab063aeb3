# Kempf et al., "QUIC on the Fast Lane". Every client discards, because curl cannot digest.
format: 1
title: QUIC against TCP with TLS
stacks: [msquic, lsquic, quiche, picoquic, ngtcp2, tcp-tls]
pairs: same
settings: {sink: none, size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
