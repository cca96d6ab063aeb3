"""Where the folders that ship with quicrig are, in a wheel and in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent.parent

COMPOSE = ROOT / "compose"
EXPERIMENTS = ROOT / "testcases/experiments"
IMPLEMENTATIONS = ROOT / "implementations"
LICENCE = ROOT / "LICENSE"
PROFILES = ROOT / "hwprofiles"
TESTCASES = ROOT / "testcases"
WEB = ROOT / "web"
