"""`quicrig hw`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text
from typer import Option

from quicrig.basics.errors import HostError, QuicrigError, UsageError, unknown
from quicrig.basics.notation import LOCAL, parse_host
from quicrig.basics.progress import printable
from quicrig.cli.common import AsJson, Debug, ProfileName, Words, items, new_console, session
from quicrig.cli.words import Command
from quicrig.evidence import ROLES
from quicrig.lanes.hardware.access import reach
from quicrig.lanes.hardware.drafts import draft_from_hosts, draft_from_tum
from quicrig.lanes.hardware.inventory import list_ports
from quicrig.lanes.hardware.survey import survey
from quicrig.lanes.hardware.testbed import open_testbed, sides_by_host
from quicrig.planning.profiles import load_profile, profile_file
from quicrig.results.destinations import STANDARD_OUTPUT, require_writable, write_to
from quicrig.stacks.entries import DATAPATHS

app = typer.Typer(no_args_is_help=True, help="Discover, plan and restore a host's network cards.")

Hosts = Annotated[
    Words, Option("--host", metavar="HOST", help="A name that `ssh` takes. Default: `local`.")
]


@app.command(cls=Command)
def discover(
    hosts: Hosts = None,
    tum: Annotated[
        Path | None, Option(metavar="FILE", help="Convert this TUM testbed file instead.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the profile here.")
    ] = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List the network cards of one host or two, and draft a profile for them.

    Example: quicrig hw discover --host alpha --host beta -o lab.yaml
    """
    if tum and (hosts or as_json):
        raise UsageError("--tum converts a file and asks no host. Leave out --host and --json.")
    if output == STANDARD_OUTPUT:
        output = None
    if output:
        require_writable(output, "-o")
        if output.is_file():
            raise UsageError(f"{output}: File exists. Choose another -o.")
    draft = draft_from_tum(tum) if tum else _list_and_draft(_names(hosts), as_json, debug)
    if draft is None:
        problem = "No profile is drafted: it takes two free ports, or one that offers two VFs."
        if output:
            raise HostError(problem)
        new_console(stderr=True).print(problem)
    elif output:
        write_to(output, draft)
        new_console(stderr=True).print(Text(f"Wrote {output}"))
    elif not as_json:
        print(draft, end="")


@app.command(cls=Command)
def plan(
    profile: ProfileName = "local",
    datapaths: Annotated[
        Words, Option("--datapath", metavar="A,B", help="Those that the run uses. Default: all.")
    ] = None,
    debug: Debug = False,
) -> None:
    """Print every change that a run would make to its hosts, and make none."""
    wanted = tuple(map(str.casefold, items(datapaths))) or tuple(DATAPATHS)
    for datapath in set(wanted) - set(DATAPATHS):
        raise unknown("datapath", datapath, DATAPATHS)
    if not (loaded := load_profile(profile)).is_on_cards:
        print("This profile's links lie inside containers, so a run changes nothing on the host.")
        return
    file, docker = profile_file(profile), session(debug)[0]
    with open_testbed(loaded, file, docker) as testbed:
        able, obstacles = testbed.usual_demands(wanted)
        testbed.expect(able)
        if refused := testbed.refusals():
            raise HostError("\n".join(["a run would be refused:", *refused]))
        for station in (site.station for site in testbed.sites):
            _print_steps(f"On {station.system.name}, for the whole run", [*station.plan_for_run()])
            for name in station.ends:
                used = [d.datapath for d in station.demands[name]] if name in ROLES else ["udp"]
                for datapath in used:
                    which = f" whose {name} uses {datapath}" if name in ROLES else ""
                    _print_steps(f"For each cell{which}", [*station.plan_for_cell(name, datapath)])
        for title, lines in (("Skipped", obstacles.values()), ("Notes", testbed.remarks())):
            if lines:
                _print_steps(title, [*lines])
    print("Each change is undone afterwards, the last one first.")


@app.command(cls=Command)
def restore(
    hosts: Hosts = None,
    profile: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Restore each host that it names.")
    ] = None,
    debug: Debug = False,
) -> None:
    """Give back the devices of a run that was killed or cut off."""
    names = [*sides_by_host(load_profile(profile))] if profile else []
    docker, problems = session(debug)[0], []
    for name in dict.fromkeys([*names, *(_names(hosts) if hosts or not names else ())]):
        try:
            with reach(name, docker) as access:
                access.restore(lambda line: print(printable(line), flush=True))
        except QuicrigError as error:
            problems.append(str(error))
    if problems:
        raise HostError("\n".join(problems))


def _names(hosts: Words) -> list[str]:
    try:
        return [*dict.fromkeys(map(parse_host, items(hosts)))] or [LOCAL]
    except ValueError as error:
        raise UsageError(f"--host: {error}.") from None


def _list_and_draft(names: Sequence[str], as_json: bool, debug: bool) -> str | None:
    docker, found, rows = session(debug)[0], {}, []
    for name in names:
        with reach(name, docker) as access:
            access.require_tools()
            found[name] = survey(access.system)
            rows += list_ports(access.system, found[name])
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        new_console().print(_table(rows) if rows else "There is no network card on PCI.", end="\n")
        print()
    return draft_from_hosts(found)


def _table(rows: Sequence[Mapping[str, Any]]) -> Table:
    headings = ("host", "port", "interface", "driver", "Mbit/s", "NUMA", "IOMMU group", "VFs", "")
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        keys = ("host", "port", "interface", "driver", "speed_mbps", "numa_node", "iommu_group")
        cells = ["-" if row[key] in (None, "") else str(row[key]) for key in keys]
        cells += [f"{len(row['vfs'])} of {row['total_vfs']}", row["not_free"]]
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table


def _print_steps(title: str, steps: Sequence[str]) -> None:
    print(f"{title}:", *(f"  {printable(step)}" for step in steps), sep="\n")
