PAPER = ("msquic", "lsquic", "quiche", "picoquic")
TUNED = (*PAPER, "quiceh")
TUNED_WITH_HTTP3 = tuple(name for name in TUNED if name != "msquic")


def among(stacks):
    """The options that select every pair of these."""
    return f"-s {','.join(stacks)} -c {','.join(stacks)}"
