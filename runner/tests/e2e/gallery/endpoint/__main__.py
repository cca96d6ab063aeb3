import os
import signal
import sys

from . import contract
from .client import Client
from .faults import FAULTS
from .server import Server

if sys.argv[1:] == ["--list"]:
    print(*FAULTS)
    sys.exit()
if contract.TESTCASE not in contract.TESTCASES:
    sys.exit(127)

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
if name := os.environ.get("FAULT"):
    FAULTS[name]()
(Client if contract.IS_CLIENT else Server)().run()
