# Kempf et al., "QUIC on the Fast Lane": QUIC gains less from AES instructions than TCP does.
format: 1
title: AES instructions on and off, and the cipher
pairs: same
settings: {size: 8GiB, repetitions: 50}
quick: {size: 512MiB, repetitions: 3}
parts:
  # Without the instructions, a TLS library may prefer ChaCha20, as it would on such a CPU.
  - name: instructions
    stacks: [msquic, lsquic, quiche, picoquic]
    sweeps: {aes: [on, off]}
  # BoringSSL, which quiche and LSQUIC use, does not let a program choose.
  - name: ciphers
    stacks: [msquic, picoquic]
    sweeps: {cipher: [aes128, aes256, chacha20], aes: [on, off]}
