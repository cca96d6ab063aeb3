"""A library's source from a folder of the user's, in place of the published copy."""

import hashlib
import os
from pathlib import Path

from quicrig.basics.errors import UsageError

MAX_BYTES = 512 << 20
# What CMake leaves in a tree would tie the build to the user's own compiler and paths.
_LEFT_OUT = {".git", "CMakeFiles", "CMakeCache.txt"}
_COMPILED = {".o", ".a", ".so"}


def source_files(folder: Path) -> dict[str, bytes]:
    """The folder's files under `source/`, and in `source-origin` what a result says of them."""
    files, total, digest = {}, 0, hashlib.sha256()
    for path in _paths(folder):
        name = path.relative_to(folder).as_posix()
        try:
            total += path.stat().st_size
            if total > MAX_BYTES:
                raise UsageError(f"{folder} holds over 512 MiB. Name the library's own folder.")
            files[f"source/{name}"] = data = path.read_bytes()
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}.") from None
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(data).digest())
    if not files:
        raise UsageError(f"{folder} holds no files. Name the root of the library's source.")
    origin = f"the user's source folder, with digest {digest.hexdigest()[:12]}"
    return {**files, "source-origin": origin.encode()}


def _paths(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        found += [Path(parent, name) for name in names if name not in _LEFT_OUT]
    return sorted(path for path in found if path.suffix not in _COMPILED and path.is_file())
