"""Publishes an attempt's files: as text without private details, or as the simulator's captures.

Endpoints choose both the names and the content, and a web server chooses a type by the name. If it
knows none, the browser guesses from the content, and may find a page. So each copy has a name that
every server calls plain text, or a first few bytes that no browser takes for a page.
"""

import gzip
import os
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NotRequired
from urllib.parse import unquote

from pydantic import ValidationError
from typing_extensions import TypedDict

from quicrig.reports.site.files import data_script, short_hash
from quicrig.reports.site.opening import RefusedError, open_inside
from quicrig.results.redaction import Redactor
from quicrig.trace.ladder import LADDER_FILE, MAX_LADDER_BYTES, Ladder

_LOG_FOLDERS = ("server", "client", "sim")
_RETRY_FOLDER = re.compile(r"retry-\d+")
# Apache acts on every suffix of a name, such as the `.var` of `x.var.txt`, so only these stay.
_TELLING_SUFFIXES = (".log", ".qlog", ".sqlog", ".json", ".csv")
_CAPTURE_NAME = re.compile(r"sim/\w+\.pcap(ng)?")
_CAPTURE_STARTS = tuple(map(bytes.fromhex, ("0a0d0d0a", "d4c3b2a1", "4d3cb2a1", "a1b2c3d4")))
_GZIP_START = b"\x1f\x8b"
_MAX_PART_CHARACTERS = 80
_HEAD_BYTES = 4096
_CHUNK_BYTES = 1 << 20
_MAX_LINE_BYTES = 8 << 20
_MAX_EXPANSION = 100
_NO_TEXT = re.compile("[\0\udc80-\udcff]")
_MAX_SHARE_OF_NO_TEXT = 0.05


class Log(TypedDict):
    """Either a copy or a problem."""

    name: str
    # Relative to the folder that it was copied into.
    href: NotRequired[str]
    bytes: NotRequired[int]
    # Changes with the original. A copy without it is from a site of format 2, and unchecked.
    stamp: NotRequired[str]
    problem: NotRequired[str]


class Listing(TypedDict):
    """What the site has of one attempt's folder."""

    logs: str
    files: list[Log]
    # The names of what else was in it, which are no logs.
    others: NotRequired[list[str]]


class LogCopier:
    def __init__(
        self, source: Path | None, earlier: Path, target: Path, redactor: Redactor
    ) -> None:
        """`source` is the run's directory, if any. `earlier` was the last report's target."""
        self._source, self._earlier, self._target = source, earlier, target
        self._redactor = redactor
        self._taken: set[Path] = set()

    def attempt(self, logs: str, listed: Sequence[str], before: Listing | None) -> Listing:
        """`before` is what the last report said of it. A copy stays when its original has gone."""
        found, others = self._contents(logs)
        before = before or Listing(logs=logs, files=[])
        copies = {log["name"]: log for log in before["files"]}
        files: dict[str, Log] = {}
        for name in dict.fromkeys((*listed, *found)) if self._source else ():
            shown = self._redactor.text(name)
            while shown in files:
                shown += "~"
            files[shown] = self._copy(logs, name, shown, copies.get(shown))
        for name, log in copies.items():
            shown = self._redactor.text(name)
            if "href" not in files.get(shown, {}):
                files[shown] = self._keep(logs, shown, log) or files.get(shown) or _gone(shown, log)
        others = [name for name in (*others, *before.get("others", ())) if name not in listed]
        others = sorted({*map(self._redactor.text, others)})
        return Listing(logs=self._redactor.text(logs), files=[*files.values()], others=others)

    def _contents(self, logs: str) -> tuple[list[str], list[str]]:
        if not (self._source and logs) or "\0" in logs:
            return [], []
        folder = self._source / logs
        is_inside = self._source in Path(os.path.realpath(folder)).parents
        _, folders, files = next(os.walk(folder), ("", [], [])) if is_inside else ("", [], [])
        walked = [name for name in _LOG_FOLDERS if name in folders]
        found = [
            Path(parent, name).relative_to(folder).as_posix()
            for top in walked
            if not (folder / top).is_symlink()
            for parent, _, names in os.walk(folder / top)
            for name in sorted(names)
        ]
        others = {*folders, *files}.difference(walked)
        return found, [name for name in others if not _RETRY_FOLDER.fullmatch(name)]

    def _copy(self, logs: str, name: str, shown: str, before: Log | None) -> Log:
        assert self._source
        try:
            with open_inside(self._source, PurePosixPath(logs, name)) as file:
                status = os.fstat(file.fileno())
                stamp = short_hash([status.st_size, status.st_mtime_ns])
                is_same = before and before.get("stamp") == stamp
                kept = self._keep(logs, shown, before) if before and is_same else None
                return kept or self._write(file, logs, shown, stamp)
        except RefusedError as refusal:
            return Log(name=shown, problem=str(refusal))

    def _keep(self, logs: str, shown: str, before: Log) -> Log | None:
        """None if the site has no copy."""
        relative = PurePosixPath(unquote(before.get("href", ""), errors="surrogateescape"))
        try:
            file = open_inside(self._earlier, relative)
        except RefusedError:
            return None
        with file:
            if stamp := before.get("stamp"):
                suffix = ".txt.gz" if relative.suffix == ".gz" else relative.suffix
            else:
                stamp, suffix = "earlier", ".txt"
                try:
                    return self._write(file, logs, shown, stamp)
                except RefusedError:
                    # It is public already, and this may be its only copy.
                    file.seek(0)
            copy = self._place(logs, shown, suffix)
            try:
                os.link(self._earlier / relative, copy, follow_symlinks=False)
            except OSError:
                with copy.open("wb") as destination:
                    shutil.copyfileobj(file, destination)
        return self._entry(shown, copy, stamp)

    def _write(self, file: BinaryIO, logs: str, shown: str, stamp: str) -> Log:
        start = file.read(4)
        file.seek(0)
        is_capture = _CAPTURE_NAME.fullmatch(shown) and start in _CAPTURE_STARTS
        is_packed = start.startswith(_GZIP_START)
        suffix = PurePosixPath(shown).suffix if is_capture else ".txt" + ".gz" * is_packed
        suffix = ".js" if shown == LADDER_FILE else suffix
        copy = self._place(logs, shown, suffix)
        try:
            with copy.open("wb") as destination:
                if is_capture:
                    # The simulated link has the same addresses on every host.
                    shutil.copyfileobj(file, destination)
                elif shown == LADDER_FILE:
                    destination.write(self._as_script(file))
                elif is_packed:
                    self._repack(file, destination)
                else:
                    destination.writelines(self._redacted(file))
        except RefusedError:
            copy.unlink()
            self._taken.remove(copy)
            raise
        return self._entry(shown, copy, stamp)

    def _as_script(self, file: BinaryIO) -> bytes:
        """The page draws it, and can load nothing but a script. Ours holds only data."""
        try:
            ladder = Ladder.model_validate_json(self._without_details(file.read(MAX_LADDER_BYTES)))
        except ValidationError:
            raise RefusedError("it is damaged") from None
        return data_script(ladder.model_dump(mode="json")).encode()

    def _repack(self, file: BinaryIO, destination: BinaryIO) -> None:
        most_bytes = _CHUNK_BYTES + _MAX_EXPANSION * os.fstat(file.fileno()).st_size
        try:
            with (
                gzip.GzipFile(fileobj=file, mode="rb") as unpacked,
                gzip.GzipFile("", "wb", 6, destination, mtime=0) as packed,
            ):
                for chunk in self._redacted(unpacked):
                    packed.write(chunk)
                    if unpacked.tell() > most_bytes:
                        raise RefusedError(f"it unpacks to over {_MAX_EXPANSION} times its size")
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise RefusedError("a damaged gzip file") from None

    def _redacted(self, file: BinaryIO | BufferedIOBase) -> Iterator[bytes]:
        rest = file.read(_HEAD_BYTES)
        head = rest.decode(errors="surrogateescape")
        if len(_NO_TEXT.findall(head)) > _MAX_SHARE_OF_NO_TEXT * len(head):
            raise RefusedError("a binary file, which cannot be checked for private details")
        while more := file.read(_CHUNK_BYTES):
            chunk = rest + more
            # No private detail spans lines, or the strings of a qlog that is all one line.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b',"') + 1 or chunk.rfind(b" ") + 1
            if end or len(chunk) > _MAX_LINE_BYTES:
                yield self._without_details(chunk[: end or None])
                chunk = chunk[end:] if end else b""
            rest = chunk
        yield self._without_details(rest)

    def _without_details(self, content: bytes) -> bytes:
        text = self._redactor.log(content.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def _place(self, logs: str, shown: str, suffix: str) -> Path:
        """A free name that needs no escaping in a URL, and means nothing special to a server."""
        *folders, name = PurePosixPath(self._redactor.text(logs), shown).parts
        file = PurePosixPath(name.removesuffix(".gz") or name)
        stem = _plain(file.name if file.suffix not in (*_TELLING_SUFFIXES, suffix) else file.stem)
        ending = (file.suffix if file.suffix in _TELLING_SUFFIXES else "") + suffix
        folder = self._target.joinpath(*map(_plain, folders))
        copy, count = folder / f"{stem}{ending}", 1
        while copy in self._taken:
            count += 1
            copy = folder / f"{stem}-{count}{ending}"
        self._taken.add(copy)
        folder.mkdir(parents=True, exist_ok=True)
        return copy

    def _entry(self, shown: str, copy: Path, stamp: str) -> Log:
        href = copy.relative_to(self._target).as_posix()
        return Log(name=shown, href=href, bytes=copy.stat().st_size, stamp=stamp)


def _gone(shown: str, before: Log) -> Log:
    return Log(name=shown, problem=before.get("problem", "removed from the site"))


def _plain(part: str) -> str:
    return re.sub(r"[^A-Za-z0-9_,=-]", "_", part)[-_MAX_PART_CHARACTERS:]
