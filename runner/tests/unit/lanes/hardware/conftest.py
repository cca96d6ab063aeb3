import pytest

from quicrig.lanes.hardware import changes


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(changes, "PATIENCE_S", 0)
    monkeypatch.setattr(changes, "_PAUSE_S", 0)
