"""The list of commands."""

import functools
from typing import Annotated

import typer
from typer import Option

from quicrig import __version__
from quicrig.cli import build, hw, lists, plot, reading, results, run, stack, upkeep, upstream
from quicrig.cli.words import Command


def _examples(*lines: str) -> str:
    return "\n\n".join(f"Example: quicrig {line}" for line in lines)


app = typer.Typer(
    epilog=_examples("run -s quiche -c picoquic -t interop -l first", "report first -o site"),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
command = functools.partial(app.command, cls=Command)

command()(run.run)
command(epilog=_examples("build quiche picoquic", "build --push example.org/lab/quicrig"))(
    build.build
)
command("list", epilog=_examples("list stacks --json"))(lists.list_)
command(epilog=_examples("doctor --profile local-memif"))(upkeep.doctor)
command(epilog=_examples("report runs/first runs/second -o site"))(reading.report)
command()(results.compare)
command()(results.merge)
command("import")(results.import_)
command()(results.export)
command()(plot.plot)
command(epilog=_examples("serve site --follow runs/now"))(reading.serve)
command()(upstream.upstream)
command(
    epilog=_examples(
        "inspect trace.pcap --keylog keys.log", "inspect --packets runs/first/a_b/retry"
    )
)(reading.inspect)
command(epilog=_examples("clean --all"))(upkeep.clean)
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
