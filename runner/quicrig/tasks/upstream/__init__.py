"""Runs an unmodified checkout of the QUIC Interop Runner, with our stacks and `bulkgoodput`."""
