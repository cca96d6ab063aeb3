"""Writes a site's files so that neither a reader nor an interruption finds one half done."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def short_hash(value: object) -> str:
    """A file name that stands for any text."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def compact_json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"))


def data_script(data: object) -> str:
    """Pages on file:// cannot fetch, so data comes as a call.

    JSON.parse keeps a key `__proto__` as data, where an object literal would not.
    """
    return f"receiveData(JSON.parse({json.dumps(compact_json(data))}));\n"


@contextmanager
def locked(site: Path, *, shared: bool = False) -> Iterator[None]:
    """Two reports at once would each drop the other's runs from the manifest."""
    descriptor = os.open(site, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Lends an empty folder, which takes the place of `folder` once it is complete."""
    draft, old = (folder.with_name(f".{folder.name}.{ending}") for ending in ("new", "old"))
    remove_folder(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
        # It may hold the only copy of a run's logs, so it is removed only once it is replaced.
        remove_folder(old)
        if os.path.lexists(folder):
            folder.rename(old)
        draft.rename(folder)
        remove_folder(old)
    finally:
        remove_folder(draft)


def remove_folder(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
