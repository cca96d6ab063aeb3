"""The program inside a holder container. The runner's `quicrig.holder` is its only caller."""
