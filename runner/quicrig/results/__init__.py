"""The recorded run: its format, how it is kept on disk, and what it adds up to.

Everything that a run found ends up in `model.Run`, and every report reads that and nothing else.
The modules here read and write a run's directory, and know nothing of how its cells were run.

The names below are for the authors of measurements, and stay here in every release.
"""

from quicrig.results.metrics import (
    CONNECTION_MEMORY,
    GOODPUT,
    HANDSHAKE_RATE,
    LATENCIES,
    REQUEST_RATE,
    Metric,
)
from quicrig.results.model import EndpointSample, Sample

__all__ = [
    "CONNECTION_MEMORY",
    "GOODPUT",
    "HANDSHAKE_RATE",
    "LATENCIES",
    "REQUEST_RATE",
    "EndpointSample",
    "Metric",
    "Sample",
]
