"""The faults, a module for each subject. `registry` tells how to write one."""

from . import (  # noqa: F401
    amplification,
    carriage,
    ecn,
    handshake,
    http3,
    migration,
    protection,
    recovery,
    reports,
    resumption,
    retry,
    stalls,
    streams,
    versions,
)
from .registry import FAULTS

__all__ = ["FAULTS"]
