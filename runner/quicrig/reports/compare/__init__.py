"""The regression gate: what became of each cell between two runs, and how to say so. No I/O."""
