# Faults of the action's default peers, which must not fail a user's job. docs/images.md has the
# evidence. Each entry names one peer, and the way in which it fails.
format: 1
failures:
  - server: quiche
    test: rebind-port, rebind-addr
    # The transfer stalls. A client then waits, or gives up in a way of its own, but does not crash.
    when: ^(client (did not (finish|download)|exited with (?!13\d))|download \S+ has [\d,]+ bytes)
    sometimes: true
    reason: "the peer's fault: a quiche server never resends what was in flight to the old address"
  - server: quiche
    test: amplificationlimit
    when: ^server sent [\d,]+ bytes after receiving
    sometimes: true
    reason: "the peer's fault: a quiche server does not count its padding towards the limit"
  - client: picoquic
    test: v2
    when: ^client (did not finish|exited with 1; its last output. error. the connection ended early)
    sometimes: true
    reason: "the peer's fault: a picoquic client does not decrypt the packet that switches versions"
