"""Lends network cards to a run's containers, on this host or over SSH, and gives them back."""

from quicrig.lanes.hardware.cards import Cards
from quicrig.lanes.hardware.testbed import Testbed, open_testbed

__all__ = ["Cards", "Testbed", "open_testbed"]
