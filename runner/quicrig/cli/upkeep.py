"""`quicrig doctor` and `quicrig clean`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text
from typer import Option

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.progress import printable
from quicrig.cli.common import ProfileName, Registry, new_console, session
from quicrig.hosts.findings import Finding
from quicrig.hosts.ownership import RUN_LABEL, remove_labelled, runs_in_docker
from quicrig.lanes.hardware import journal
from quicrig.planning.profiles import load_profile, profile_file
from quicrig.results.destinations import STANDARD_OUTPUT, require_writable, write_to
from quicrig.tasks.card_report import prove_cards
from quicrig.tasks.doctor import examine


def doctor(
    profile: ProfileName = "local",
    prove: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Borrow the profile's cards, try each datapath, and write a report to share.",
        ),
    ] = None,
    _registry: Registry = None,
) -> None:
    """Check that this machine can run quicrig, and say how to mend what it lacks."""
    (docker, progress), loaded, file = session(), load_profile(profile), profile_file(profile)
    if prove and not loaded.is_on_cards:
        raise UsageError("--prove is for a profile with network cards. Name one with --profile.")
    if prove:
        require_writable(prove, "--prove", [file])
    console, levels = new_console(stderr=prove == STANDARD_OUTPUT), set()

    def show(findings: Iterable[Finding]) -> None:
        for finding in findings:
            style = {"ok": "green", "note": "yellow", "problem": "red"}[finding.level]
            line = Text.assemble((f"{finding.level:8}", style), finding.text)
            console.print(line, soft_wrap=True)
            levels.add(finding.level)

    show(examine(docker, loaded, file))
    if prove:
        report = prove_cards(docker, loaded, file, progress)
        show(report.findings)
        write_to(prove, report.text)
    raise typer.Exit(HostError.exit_status if "problem" in levels else 0)


def clean(
    everything: Annotated[
        bool, Option("--all", help="Also runs whose runner cannot be seen from here.")
    ] = False,
) -> None:
    """Remove the containers and volumes of killed runs. Live runs are spared."""
    docker, _ = session()
    runs = runs_in_docker(docker)
    for run_id, is_alive in runs.items():
        if is_alive:
            print(f"Spared {printable(run_id)}: it is running.")
        elif is_alive is None and not everything:
            print(
                f"Spared {printable(run_id)}: it was started elsewhere. If it is dead, use --all."
            )
        else:
            remove_labelled(docker, RUN_LABEL, run_id)
            print(f"Removed {printable(run_id)}.")
    if not runs:
        print("Nothing to remove.")
    if Path(journal.FILE).exists() and not any(runs.values()):
        print("A run has left this host's devices changed. Run `quicrig hw restore`.")
