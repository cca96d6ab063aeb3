"""The program inside a holder container. The runner's `lanes.holder` is its only caller."""
