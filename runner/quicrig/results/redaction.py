"""Takes out of what is made for publishing whatever tells of the user's own machines. No I/O.

A run's directory keeps everything. Sites, CSV, JUnit and comparisons lose credentials in URLs,
proxy variables, MAC addresses and host paths, which are known by their form, and the hosts, users
and IP addresses that the run's profile names.
"""

import functools
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_interface
from pathlib import PurePath, PurePosixPath
from typing import Any

from quicrig.basics.notation import LOCAL
from quicrig.results.model import CellResult, Run

HOST, USER, ADDRESS, MAC, HIDDEN = "[host]", "[user]", "[address]", "[mac]", "[hidden]"
# Fields that are private whatever they hold.
PRIVATE_FIELDS = {"host": HOST, "ipv4": ADDRESS, "ipv6": ADDRESS, "gateway": ADDRESS, "mac": MAC}
# Fields that hold our own words, or names by which links and other runs know a cell.
_NAMES = {
    *("id", "server", "client", "test", "servers", "clients", "matrix", "settings", "profile"),
    *("abbreviation", "outcome", "purpose", "clock", "limit", "checks", "tier", "datapath"),
    "side",
}
# As a host's or a user's name these give nothing away, and our own messages are full of them.
_COMMON_WORDS = {
    *("server", "client", "capture", "sim", "local", "localhost", "host"),
    *("user", "root", "admin", "test", "debian", "ubuntu"),
}
_SHORTEST_WORD = 3
# The contract's mounts, and what is the same in every Linux.
_PUBLIC_FOLDERS = "logs|www|downloads|certs|bin|sbin|lib|usr/(?:s?bin|lib)|proc|sys|dev"

_PART = r"""[^\s/\\'"<>:;,()\[\]{}]+"""
# JSON may escape a slash.
_SLASH = r"\\?/"
_REST = rf"(?:{_SLASH}{_PART})*"
_HOME = re.compile(rf"{_SLASH}(?:home|Users){_SLASH}{_PART}{_REST}")
_HOME_FOLDER = re.compile(r".*/(?:home|Users)/[^/]+/?")
_OWN_HOME = PurePosixPath(os.path.expanduser("~"))  # noqa: PTH111  (Path.home may raise)
_PRIVATE_ROOT = rf"/(?!(?:{_PUBLIC_FOLDERS})/)"
_ANY_PATH = re.compile(
    rf"""(?<=['"]){_PRIVATE_ROOT}[^'"\n/]+/[^'"\n]+(?=['"])"""
    rf"|(?:(?<![\w/.~\]])|(?<=file://)|(?<=unix://)){_PRIVATE_ROOT}{_PART}/{_PART}{_REST}"
)
_CREDENTIALS = re.compile(rf"""(:{_SLASH}{_SLASH})[^\s/"<>]{{1,512}}@""")
_PROXY = re.compile(
    r"""(_(?:proxy|PROXY)(?:=(?:\\?['"])?|\\?['"]: ?\\?['"]))(?![,\]}])(?:[^\s"\\\0]|\\/)+"""
)
_IPV4 = re.compile(r"(?:\d+\.){3}\d+(?:/\d+)?")
_MAC = re.compile(
    r"(?<![0-9a-f])(?<!\b[0-9a-f]{2}[:-])[0-9a-f]{2}([:-])(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}"
    r"(?![0-9a-f]|\1[0-9a-f]{2}\b)",
    re.IGNORECASE,
)
# It starts with a known character, which makes it many times faster to search for.
_MAC_HINTS = [re.compile(rf"{mark}\w\w{mark}\w\w{mark}\w\w{mark}") for mark in ":-"]


def last_part(path: str) -> str:
    """All that is published of a path. A home folder's name is its user's."""
    path = path.replace("\\/", "/")
    is_home = _HOME_FOLDER.fullmatch(path) or PurePosixPath(path) == _OWN_HOME
    return "~" if is_home else PurePosixPath(path).name


def _shortened(found: re.Match[str]) -> str:
    name = last_part(found[0])
    return name if name == "~" else f".../{name}"


def redacted(run: Run) -> Run:
    return Redactor([run]).run(run)


def run_names(folders: Sequence[PurePath]) -> list[str]:
    """Each folder as it was typed if it lies below the working directory, or else its name."""
    names: dict[PurePath, str] = {}
    for folder in dict.fromkeys(folders):
        is_below = not folder.is_absolute() and ".." not in folder.parts
        name = base = str(folder) if is_below else last_part(str(folder))
        count = 1
        while name in names.values():
            count += 1
            name = f"{base}~{count}"
        names[folder] = name
    return [names[folder] for folder in folders]


class Redactor:
    def __init__(self, runs: Iterable[Run] = (), folders: Iterable[PurePath] = ()) -> None:
        """`folders` are further paths of the host, such as those of the runs themselves."""
        paths = {str(folder) for folder in (*folders, _OWN_HOME)}
        words: dict[str, str] = {}
        for run in runs:
            paths.update(_paths_in(run))
            names = {name.lower() for name in (*run.servers, *run.clients, *run.tests)}
            words |= {word: mask for word, mask in _words_in(run) if word not in names}
        paths |= {str(PurePosixPath(path).parent) for path in paths}
        # The longest first, since one may be a part of another.
        self._paths = [
            (path.rpartition("/")[2], re.compile(_path_pattern(path)))
            for path in sorted(paths, key=len, reverse=True)
            if path.startswith("/") and path.count("/") > 1
        ]
        self._words = [
            (word, re.compile(_word_pattern(word), re.IGNORECASE), words[word])
            for word in sorted(words, key=len, reverse=True)
        ]
        self.text: Callable[[str], str] = functools.lru_cache(1 << 12)(self._text)
        self._name: Callable[[str], str] = functools.lru_cache(1 << 12)(self._without_paths)

    def log(self, text: str) -> str:
        """For what a container wrote. Its paths are its own, unless known as the host's."""
        return self._without_words(self._by_form(text))

    def run(self, run: Run) -> Run:
        """For reading only: its paths no longer lead anywhere."""
        header = self._values(run.model_dump(exclude={"cells", "unfinished"}))
        cells, unfinished = ([*map(self.cell, own)] for own in (run.cells, run.unfinished))
        return Run.model_validate({**header, "cells": cells, "unfinished": unfinished})

    def cell(self, cell: CellResult) -> CellResult:
        values = cell.model_dump(exclude_defaults=True)
        return (
            cell
            if (hidden := self._values(values)) == values
            else CellResult.model_validate(hidden)
        )

    def _values(self, value: Any, field: str = "") -> Any:
        """Any part of a run, as plain values. `field` is the key under which it stands."""
        if isinstance(value, dict):
            return {
                self._name(key): self._values(item, field if field == "settings" else key)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return type(value)(self._values(item, field) for item in value)
        if not isinstance(value, str) or not value:
            return value
        if field in PRIVATE_FIELDS and value != LOCAL:
            return PRIVATE_FIELDS[field]
        if field == "url" and value.startswith(("http://", "https://")):
            # Its path is no host's.
            return self._without_words(_CREDENTIALS.sub(rf"\1{HIDDEN}@", value))
        if field == "command":
            return self._command(value)
        return self._name(value) if field in _NAMES else self.text(value)

    def _text(self, text: str) -> str:
        return self._without_words(self._without_paths(text))

    def _command(self, line: str) -> str:
        words = _words_of_command(line)
        hidden = [self.text(word) for word in words]
        return self.text(line) if hidden == words else shlex.join(hidden)

    def _without_paths(self, text: str) -> str:
        return self._by_form(text, any_path=True)

    def _by_form(self, text: str, *, any_path: bool = False) -> str:
        """Logs are large, so each pattern runs only if a plain search finds a sign of it."""
        if "_proxy" in text or "_PROXY" in text:
            text = _PROXY.sub(rf"\1{HIDDEN}", text)
        if "@" in text:
            text = _CREDENTIALS.sub(rf"\1{HIDDEN}@", text)
        for sign, pattern in self._paths:
            if sign in text:
                text = pattern.sub(_shortened, text)
        if any_path and "/" in text:
            text = _ANY_PATH.sub(_shortened, text)
        if "/home" in text or "/Users" in text:
            text = _HOME.sub(_shortened, text)
        return _MAC.sub(MAC, text) if any(hint.search(text) for hint in _MAC_HINTS) else text

    def _without_words(self, text: str) -> str:
        lowered = text.lower() if self._words else ""
        for word, pattern, mask in self._words:
            if word in lowered:
                text = pattern.sub(mask, text)
        return text


def _path_pattern(path: str) -> str:
    return _SLASH.join(map(re.escape, path.split("/"))) + rf"(?:{_PART})?{_REST}"


def _word_pattern(word: str) -> str:
    """A letter may touch an address, as in `ip10.0.0.1`, but makes another word of a name."""
    edge = "[0-9]" if re.fullmatch(r"[\d.]+", word) else "[a-z0-9]"
    return rf"(?:(?<!{edge})|(?<=\\[nt])){re.escape(word)}(?!{edge})"


def _words_of_command(line: str) -> list[str]:
    # Splitting is slow, and only a path needs it: the quotes around one may cut it in pieces.
    if "/" in line:
        with suppress(ValueError):
            return shlex.split(line)
    return []


def _paths_in(run: Run) -> Iterator[str]:
    """A merged run has no selection, but its commands name the same files."""
    lines = {cell.command.partition(" --")[2] for cell in (*run.cells, *run.unfinished)}
    words = [word for line in lines for word in _words_of_command(line)]
    words += (
        text for _, text in _texts([r.model_dump() for r in (run.selection, run.options) if r])
    )
    for word in words:
        if found := re.fullmatch(r"(?:[^=/]*=)?(/.+?)/*", word):
            yield found[1]


def _words_in(run: Run) -> Iterator[tuple[str, str]]:
    """Each private word in lower case, with what takes its place."""
    cards = {cell.hardware for cell in (*run.cells, *run.unfinished) if cell.hardware}
    for field, text in _texts([run.profile_values, *(card.model_dump() for card in cards)]):
        if field in PRIVATE_FIELDS or _IPV4.fullmatch(text):
            for word, mask in _spellings(field, text.lower()):
                if len(word) >= _SHORTEST_WORD and word not in _COMMON_WORDS:
                    yield word, mask


def _spellings(field: str, text: str) -> Iterator[tuple[str, str]]:
    if field == "mac":
        digits = text.replace(":", "")
        yield from ((word, MAC) for word in (text, digits, ".".join(re.findall("....", digits))))
        return
    user, _, host = text.rpartition("@")
    yield user, USER
    try:
        interface = ip_interface(host)
    except ValueError:
        yield from ((word, HOST) for word in (text, host, host.partition(".")[0]))
        return
    for ip in (interface.ip, interface.network.network_address):
        # Some stacks write every group of an IPv6 address, and a qlog may have plain hex.
        every_group = re.sub(r"\b0{1,3}(?=\w)", "", ip.exploded)
        for word in (str(ip), ip.exploded, every_group, ip.packed.hex()):
            yield word, ADDRESS


def _texts(value: object, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, field)
    elif isinstance(value, str):
        yield field, value
