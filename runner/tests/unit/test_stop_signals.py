import signal
import subprocess
import sys

import pytest

# The main thread waits as the scheduler's does, and another thread takes the signal.
PROGRAM = """
import signal, sys, threading
from quicrig.cli.stopping import Stopped, stop_on_signals

stop_on_signals()
take = lambda: signal.pthread_kill(threading.get_ident(), int(sys.argv[1]))
try:
    threading.Timer(0.2, take).start()
    threading.Event().wait()
except Stopped as stopped:
    sys.exit(128 + stopped.signal_number)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_another_thread_takes_still_stops_the_main_one(number):
    done = subprocess.run([sys.executable, "-c", PROGRAM, str(number.value)], timeout=30)
    assert done.returncode == 128 + number
