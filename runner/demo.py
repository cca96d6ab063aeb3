"""`make demo`: a few short runs and their dashboard, in demo/.

The folder is the user's too. So the demo notes the state in which it leaves each run and the site,
and later replaces only what is still in that state.
"""

import hashlib
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

DEMO = Path("demo")
STACKS = "quiche,picoquic"
DPDK_STACKS = "quiche-dpdk,picoquic-dpdk"
BULK = "-t bulkgoodput --same-stack --set repetitions=5"
# Bypass shows what it gains against plain sockets, and on a link that needs no kernel.
RUNS = {
    "interop": f"-s {STACKS} -c {STACKS} -t handshake,transfer",
    "plain": f"-s {STACKS} -c {STACKS} {BULK} --set gso=off --set gro=off",
    "offloads": f"-s {STACKS} -c {STACKS} {BULK}",
    "memif": f"-s {DPDK_STACKS} -c {DPDK_STACKS} {BULK} --profile local-memif",
}


def main(quicrig: str) -> None:
    runs = []
    for name, options in RUNS.items():
        runs.append(_place_for_run(name))
        _make(runs[-1], [quicrig, "run", *options.split(), "-l", runs[-1]])
    site = DEMO / "site"
    report: list[str | Path] = [quicrig, "report", *runs, "-o", site]
    if _vacate(site):
        _make(site, report)
    else:
        print(f"{site} may hold work of yours, so the new runs are added to it.", flush=True)
        sys.exit(subprocess.call(report))


def _place_for_run(name: str) -> Path:
    folder = DEMO / name
    numbers = itertools.count(2)
    while not _vacate(folder):
        print(f"{folder} may hold work of yours, so it is kept.", flush=True)
        folder = DEMO / f"{name}-{next(numbers)}"
    return folder


def _vacate(folder: Path) -> bool:
    """Removes the folder if it is as the demo left it. Returns whether its name is free."""
    if folder.is_symlink():
        return False
    note = _note_on(folder)
    if folder.is_dir() and note.is_file() and note.read_text() == _state(folder):
        shutil.rmtree(folder)
    return not folder.exists()


def _make(folder: Path, command: list[str | Path]) -> None:
    print(*command, flush=True)
    with subprocess.Popen(command) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            # quicrig got the signal too, and is still writing what it has.
            process.wait()
    if folder.is_dir():
        _note_on(folder).write_text(_state(folder))
    if process.returncode:
        sys.exit(process.returncode)


def _note_on(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.state")


def _state(folder: Path) -> str:
    files = ((path, path.lstat()) for path in sorted(folder.rglob("*")))
    listing = [(str(path), facts.st_size, facts.st_mtime_ns) for path, facts in files]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


if __name__ == "__main__":
    main(sys.argv[1])
