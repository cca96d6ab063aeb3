"""The command line: each command's options, its help and its exit status.

A command reads its options, calls one of the packages below, and prints the outcome. Only this
package knows typer, and only `main` turns an error into a message. It decides nothing by itself.
"""

import io
import sys
from typing import Annotated

import typer
from typer import Option

from quicrig import __version__
from quicrig.basics.errors import QuicrigError
from quicrig.basics.progress import printable
from quicrig.cli import build, hw, lists, reading, results, run, stack, upkeep, upstream
from quicrig.cli.stopping import Stopped, stop_on_signals


def _examples(*lines: str) -> str:
    return "\n\n".join(f"Example: quicrig {line}" for line in lines)


app = typer.Typer(
    epilog=_examples("run -s quiche -c picoquic -t interop -l first", "report first -o site"),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(run.run)
app.command(epilog=_examples("build quiche picoquic", "build --push example.org/lab/quicrig"))(
    build.build
)
app.command("list", epilog=_examples("list stacks --json"))(lists.list_)
app.command(epilog=_examples("doctor --profile local-memif"))(upkeep.doctor)
app.command(epilog=_examples("report runs/first runs/second -o site"))(reading.report)
app.command()(results.compare)
app.command()(results.merge)
app.command("import")(results.import_)
app.command()(results.export)
app.command(epilog=_examples("serve site --follow runs/now"))(reading.serve)
app.command()(upstream.upstream)
app.command(epilog=_examples("inspect trace.pcap --keylog keys.log"))(reading.inspect)
app.command(epilog=_examples("clean --all"))(upkeep.clean)
app.add_typer(stack.app, name="stack", epilog=_examples("stack new mine", "stack check ./mine"))
app.add_typer(hw.app, name="hw", epilog=_examples("hw discover -o lab.yaml"))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"quicrig {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Runs QUIC stacks against each other in containers: do they interoperate, and how fast?"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stop_on_signals()
    try:
        app()
    except QuicrigError as error:
        print("quicrig:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status)
    except Stopped as stopped:
        print("quicrig: stopped.", file=sys.stderr)
        sys.exit(128 + stopped.signal_number)
