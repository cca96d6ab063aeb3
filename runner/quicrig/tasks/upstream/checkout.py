"""Loads upstream's modules into this process, and leaves its folder as it is."""

import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from quicrig.basics import resources
from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.inputs import read_bytes
from quicrig.basics.progress import Progress
from quicrig.hosts.host import Host
from quicrig.tasks.upstream.services import SERVICES, Document

TESTED_COMMIT = "1d6f655"
_COMPOSE_FILE = "docker-compose.yml"
_FILES = ("run.py", _COMPOSE_FILE, "implementations_quic.json")
_REQUIREMENTS = resources.COMPOSE / "upstream/requirements.txt"
_IMPORTS = ("Crypto", "prettytable", "pyshark", "random_slugs", "termcolor")
_INSTALL_TIMEOUT_S = 600
# Upstream has no interface for plug-ins. These are the names that ours relies on.
_RELIED_ON = {
    "run": ("main", "get_quic_implementations", "MEASUREMENTS", "Role"),
    "run.InteropRunner": ("_check_impl_is_compliant", "_run_test", "_export_results", "_log_dir"),
    "run.testcase": ("Measurement", "TestResult", "docker_cleanup_dir"),
}


@dataclass(frozen=True)
class Checkout:
    folder: Path
    compose: Document
    # The module run.py, from which its others can be reached.
    run: Any


def load_checkout(folder: Path, host: Host, progress: Progress) -> Checkout:
    for name in _FILES:
        if not (folder / name).is_file():
            raise _unfit(folder, f"it has no {name}")
    compose = _load_compose(folder)
    if not all(map(importlib.util.find_spec, _IMPORTS)):
        sys.path.append(str(_installed_requirements(host, progress)))
    sys.dont_write_bytecode = True
    # First, since its module `trace` has the name of a standard one.
    sys.path.insert(0, str(folder.resolve()))
    try:
        run = importlib.import_module("run")
    except (ImportError, SyntaxError) as error:
        raise _unfit(folder, f"its run.py does not load ({error})") from None
    for path, names in _RELIED_ON.items():
        owner = getattr(run, path.partition(".")[2], None) if "." in path else run
        if lacking := [name for name in names if not hasattr(owner, name)]:
            raise _unfit(folder, f"it lacks {path}.{lacking[0]}")
    return Checkout(folder.resolve(), compose, run)


def _unfit(folder: Path, cause: str) -> UsageError:
    return UsageError(
        f"{folder} is not a checkout of the QUIC Interop Runner that quicrig can run: {cause}. "
        f"Commit {TESTED_COMMIT} is known to work."
    )


def _load_compose(folder: Path) -> Document:
    try:
        document: Document = yaml.safe_load(read_bytes(folder / _COMPOSE_FILE))
        for name in SERVICES:
            _ = document["services"][name]["networks"].keys(), document["networks"].keys()
    except (yaml.YAMLError, RecursionError):
        raise _unfit(folder, f"its {_COMPOSE_FILE} is not valid YAML") from None
    except (AttributeError, KeyError, TypeError):
        lacking = f"the services {', '.join(SERVICES)} with their networks"
        raise _unfit(folder, f"its {_COMPOSE_FILE} lacks {lacking}") from None
    return document


def _installed_requirements(host: Host, progress: Progress) -> Path:
    """In the user's cache, because quicrig's own environment need not be writable, or have pip."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "quicrig")
    digest = hashlib.sha256(_REQUIREMENTS.read_bytes()).hexdigest()[:12]
    packages = cache / f"upstream-{sysconfig.get_config_var('SOABI')}-{digest}"
    if packages.exists():
        return packages
    progress.say(f"note: installing upstream's Python requirements into {packages}")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as draft:
            install = ("install", "--quiet", "--require-hashes", f"--target={draft}/packages")
            for command in (
                (sys.executable, "-m", "venv", f"{draft}/venv"),
                (f"{draft}/venv/bin/pip", *install, f"--requirement={_REQUIREMENTS}"),
            ):
                if (done := host.run(command, timeout_s=_INSTALL_TIMEOUT_S)).status != 0:
                    raise OSError(done.complaint)
            Path(draft, "packages").rename(packages)
    except OSError as error:
        raise HostError(
            f"cannot install upstream's Python requirements: {error}. Install its "
            "requirements.txt into quicrig's own environment."
        ) from None
    return packages
