"""Keeps the proxies of Docker's config.json, and their passwords, out of containers.

The client and Compose copy them into each container that they create, and have no option against
that. So they are shown a configuration that lacks them.
"""

import atexit
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

_FILE = "config.json"
# Creating a container needs no registry, so its passwords are not copied either.
_LEFT_OUT = ("proxies", "auths")


def without_proxies() -> Mapping[str, str]:
    """What to add to the environment of a command that creates containers."""
    folder = os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")  # noqa: PTH111
    return _copy_of(Path(folder).absolute())


@functools.cache
def _copy_of(folder: Path) -> Mapping[str, str]:
    try:
        text = (folder / _FILE).read_text(encoding="utf-8-sig", errors="replace")
        # Like Docker, this ignores what follows the first value, and the letter case of keys.
        config, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except (OSError, ValueError):
        return {}
    if not isinstance(config, dict) or "proxies" not in map(str.casefold, config):
        return {}
    copy = Path(tempfile.mkdtemp(prefix="quicrig-docker-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    kept = {key: value for key, value in config.items() if key.casefold() not in _LEFT_OUT}
    (copy / _FILE).write_text(json.dumps(kept))
    # Contexts, plug-ins and TLS certificates.
    for entry in (entry for entry in folder.iterdir() if entry.name != _FILE):
        (copy / entry.name).symlink_to(entry)
    return {"DOCKER_CONFIG": str(copy)}
