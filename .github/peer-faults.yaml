# Faults of the action's default peers, which must not fail a user's job. docs/images.md has the
# evidence. Each entry names one peer, and leaves the other to judge that test in that role.
format: 1
failures:
  - server: quiche
    test: rebind-port, rebind-addr
    # The transfer stalls. A client then waits, or gives up in a way of its own, but does not crash.
    when: ^(client (did not (finish|download)|exited with (?!13\d))|download \S+ has [\d,]+ bytes)
    sometimes: true
    reason: "the peer's fault: a quiche server never resends what was in flight to the old address"
