# LiteSpeed, "Performance Comparison of QUIC with UDP and XDP": 43% more than with single datagrams.
format: 1
title: Kernel sockets against AF_XDP
pairs: same
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
parts:
  # MsQuic's own sockets always batch.
  - name: single-datagrams
    stacks: [lsquic, quiche, picoquic]
    settings: {gso: off, gro: off, batch: off}
  - name: offloads-and-xdp
    stacks: [msquic, lsquic, quiche, picoquic, msquic-xdp, lsquic-xdp, quiche-xdp, picoquic-xdp]
