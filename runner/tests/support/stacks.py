PAPER = ("msquic", "lsquic", "quiche", "picoquic")
TUNED = (*PAPER, "quiceh")
TUNED_WITH_HTTP3 = tuple(name for name in TUNED if name != "msquic")
STOCK_PEERS = ("nginx", "ngtcp2", "curl", "tcp-tls", "debian-quic-go", "debian-haproxy")


def among(stacks):
    """The options that select every pair of these."""
    return f"-s {','.join(stacks)} -c {','.join(stacks)}"
