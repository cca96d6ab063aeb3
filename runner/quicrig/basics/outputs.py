"""The one way to write an output, so that it appears whole or not at all.

A file is written under another name and renamed. Changes to a folder are gathered in a draft inside
it, and one rename commits them. Whoever claims the folder next finishes a committed draft, and
removes any other.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from quicrig.basics.errors import UsageError

_DRAFT, _COMMITTED = ".quicrig-draft", ".quicrig-committed"
# In a draft: what is to be moved into the folder, and an empty file for each path that is to go.
_NEW, _GONE = "new", "gone"


def write_whole(file: Path, content: str | bytes) -> None:
    draft = _draft_beside(file)
    try:
        # A link in the draft's place must not be written through.
        draft.unlink(missing_ok=True)
        with draft.open("xb") as opened:
            if file.is_file() and not file.is_symlink():
                shutil.copymode(file, draft)
            opened.write(content.encode() if isinstance(content, str) else content)
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _draft_beside(path: Path) -> Path:
    """The name is always the same, so the next try replaces what a killed one left."""
    return path.with_name(f"{_DRAFT}-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}")


def contents(folder: Path) -> list[Path]:
    """Without the drafts of a command that was killed."""
    return [path for path in folder.iterdir() if not path.name.startswith(_DRAFT)]


def require_unused(folder: Path, other_way: str = "") -> None:
    if contents(folder):
        raise UsageError(f"{folder} already exists. Name a new directory with -l{other_way}.")


@contextmanager
def claimed(folder: Path, *, waits: bool = False) -> Iterator[bool]:
    """Keeps other commands out of the folder. Says whether it had to be made.

    What was made for it goes again if it stays empty.
    """
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"{folder} already exists, and is no directory. Name another.")
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    descriptor = _lock(folder, waits)
    try:
        _settle(folder)
        yield bool(made)
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        os.close(descriptor)


@contextmanager
def unchanged(folder: Path) -> Iterator[None]:
    """For a reader, which waits for whoever has claimed the folder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def _lock(folder: Path, waits: bool) -> int:
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        except BlockingIOError:
            os.close(descriptor)
            raise UsageError(
                f"another command is writing to {folder}. Wait for it, or name another directory."
            ) from None
        # Its last holder may have removed or replaced it meanwhile.
        if folder.exists() and os.path.samestat(os.fstat(descriptor), folder.stat()):
            return descriptor
        os.close(descriptor)


class Draft:
    """Changes to a folder that are not made yet. Its methods take paths within that folder."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._new, self._gone = root / _DRAFT / _NEW, root / _DRAFT / _GONE
        self._replaced: list[Path] = []
        self._removed: list[Path] = []

    def file(self, path: Path) -> Path:
        """Where to write the file that takes its place."""
        staged = self._staged(path)
        staged.parent.mkdir(parents=True, exist_ok=True)
        return staged

    def folder(self, path: Path) -> Path:
        """An empty folder that takes its place."""
        self._replaced.append(path)
        self._staged(path).mkdir(parents=True, exist_ok=True)
        return self._staged(path)

    def remove(self, path: Path) -> None:
        remove(self._staged(path))
        self._removed.append(path)

    def latest(self, path: Path) -> Path:
        """Where to read the file as it is going to be."""
        return staged if (staged := self._staged(path)).exists() else path

    def commit(self) -> None:
        stale = [path for folder in self._replaced for path in self._stale_in(folder)]
        for path in sorted(filter(os.path.lexists, {*self._removed, *stale})):
            mark = self._gone / path.relative_to(self._root)
            # The mark of a folder above stands for all that is in it.
            with suppress(FileExistsError, NotADirectoryError):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
        (self._root / _DRAFT).rename(self._root / _COMMITTED)

    def _staged(self, path: Path) -> Path:
        return self._new / path.relative_to(self._root)

    def _stale_in(self, folder: Path) -> Iterator[Path]:
        for path in _entries(folder):
            if not os.path.lexists(self._staged(path)):
                yield path
            elif _is_folder(self._staged(path)):
                yield from self._stale_in(path)


@contextmanager
def changing(folder: Path) -> Iterator[Draft]:
    """For a claimed folder."""
    try:
        (folder / _DRAFT).mkdir()
        draft = Draft(folder)
        yield draft
        draft.commit()
        _settle(folder)
    finally:
        # Again, since Ctrl-C may have cut it short.
        _settle(folder)


@contextmanager
def filling(folder: Path, is_new: bool) -> Iterator[Path]:
    """Lends a place for all that a claimed and empty folder is to hold."""
    beside = _draft_beside(folder.resolve())
    remove(beside)
    if not is_new:
        # It may be a mount point or a shell's working directory, so it must stay.
        with changing(folder) as draft:
            yield draft.folder(folder)
        return
    try:
        beside.mkdir()
        yield beside
        beside.replace(folder)
    finally:
        remove(beside)


def _settle(folder: Path) -> None:
    if _is_folder(committed := folder / _COMMITTED):
        moves = [*_moves(committed / _NEW, folder)]
        # Additions go first, since nothing refers to them yet. Then the files at the top, which do.
        moves.sort(key=lambda m: len(m[1].parts) if os.path.lexists(m[1]) else 0)
        for source, target in moves:
            if _is_folder(source) or _is_folder(target):
                remove(target)
            source.replace(target)
        _remove_marked(committed / _GONE, folder)
        remove(committed)
    remove(folder / _DRAFT)


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    for path in sorted(_entries(source), key=lambda path: (not _is_folder(path), path.name)):
        if _is_folder(path) and _is_folder(target / path.name):
            yield from _moves(path, target / path.name)
        else:
            yield path, target / path.name


def _remove_marked(marks: Path, folder: Path) -> None:
    for mark in _entries(marks):
        if not _is_folder(mark):
            remove(folder / mark.name)
        elif _is_folder(folder / mark.name):
            _remove_marked(mark, folder / mark.name)


def remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _is_folder(path: Path) -> bool:
    """No link is followed, so nothing outside the claimed folder is touched."""
    return path.is_dir() and not path.is_symlink()


def _entries(path: Path) -> list[Path]:
    return [*path.iterdir()] if _is_folder(path) else []
