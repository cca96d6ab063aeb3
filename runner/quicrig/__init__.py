"""quicrig: a containerized interop and performance runner for QUIC."""

__version__ = "0.1.0"
