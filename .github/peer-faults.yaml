# Faults of the action's default peers, which must not fail a user's job. docs/images.md has the
# evidence. Each entry names one peer, and the way in which it fails.
format: 1
failures:
  - server: quiche
    test: rebind-port, rebind-addr
    # The transfer stalls. A client then waits, or gives up in a way of its own, but does not crash.
    # The server's rare probes may go to an address that the NAT has changed once more.
    when: ^(?!.*; client exited with 13\d)(server (did not resend|probed without end|stalled|fell silent)|cannot tell .* (still under way|what the server owed|the server closed with transport error 0xa,))
    sometimes: true
    reason: "the peer's fault: a quiche server never resends what was in flight to the old address, and may close if a challenge to the new one is lost"
  - server: quiche
    test: amplificationlimit
    when: ^server sent [\d,]+ bytes after receiving
    sometimes: true
    reason: "the peer's fault: a quiche server does not count its padding towards the limit"
  - client: picoquic
    test: v2
    when: ^client (ignored the server's packets|probed without end) in the handshake
    sometimes: true
    reason: "the peer's fault: a picoquic client does not decrypt the packet that switches versions"
