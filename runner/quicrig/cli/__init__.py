"""The command line: each command's options, its help and its exit status.

A command reads its options, calls one of the packages below, and prints the outcome. Only this
package knows typer, and only `ending` turns an error into a message. It decides nothing by itself.
"""

import gc
import sys

from quicrig.cli.stopping import exit_on_signals


def main() -> None:
    exit_on_signals()
    # A large run is millions of objects and no garbage, which Python would search ever longer.
    gc.set_threshold(50_000, 100)
    # Loading the commands takes half a second, which is long enough for a Ctrl-C.
    from quicrig.cli.app import app
    from quicrig.cli.ending import status_of

    sys.exit(status_of(app))
