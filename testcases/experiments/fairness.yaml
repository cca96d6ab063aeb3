# The link is one of QUICbench's (Mishra, Lim and Leong, IMC 2022).
format: 1
title: Congestion controllers against kernel TCP
pairs: same
settings: {delay: 5ms, bandwidth: 100Mbps, queue: 1bdp, size: 64MiB, repetitions: 5}
sweeps: {competitor: [cubic, bbr]}
quick: {size: 16MiB, repetitions: 1}
parts:
  - name: with-reno
    stacks: [libngtcp2, picoquic, quiceh, quiche, quinn-proto]
    sweeps: {cc: [cubic, bbr, reno]}
  - name: without-reno
    stacks: [lsquic, msquic]
    sweeps: {cc: [cubic, bbr]}
