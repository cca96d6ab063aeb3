import signal
import subprocess
import sys

import pytest

# The main thread waits as the scheduler's does, and another thread takes the signal. While the
# main one is deaf, a signal lets its wait go on, as one does that comes just before a wait begins.
PROGRAM = """
import signal, sys, threading
from quicrig.cli.stopping import Stopped, stop_on_signals

stop_on_signals()
number, deaf_s = int(sys.argv[1]), float(sys.argv[2])
if deaf_s:
    signal.siginterrupt(number, False)
    threading.Timer(deaf_s, signal.siginterrupt, (number, True)).start()
try:
    threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), number)).start()
    threading.Event().wait()
except Stopped as stopped:
    sys.exit(128 + stopped.signal_number)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("deaf_s", [0, 0.7])
def test_a_signal_that_another_thread_takes_still_stops_the_main_one(number, deaf_s):
    command = [sys.executable, "-c", PROGRAM, str(number.value), str(deaf_s)]
    done = subprocess.run(command, timeout=30)
    assert done.returncode == 128 + number
