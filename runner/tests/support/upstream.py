"""The checkout of the QUIC Interop Runner that some tests need. It is no part of this project."""

import os
from pathlib import Path

import pytest

VARIABLE = "QUICRIG_UPSTREAM_CHECKOUT"
CHECKOUT = Path(os.environ.get(VARIABLE, "")).absolute()

needs_checkout = pytest.mark.skipif(
    not os.environ.get(VARIABLE), reason=f"{VARIABLE} names no checkout of upstream"
)
