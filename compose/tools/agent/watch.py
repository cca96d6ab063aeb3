"""Keeps an eye on the holder's endpoint: on the room in its /logs, and on its process limit."""

import ctypes
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import suppress

from agent.groups import file_of

_PERIOD_S = 0.02
_BLOCK_BYTES = 512
_PUNCH_HOLE_AND_KEEP_SIZE = 3

_libc = ctypes.CDLL(None)
_running: list["_Watch"] = []


class _Watch(threading.Thread):
    def __init__(self, container: str, kept_bytes: int, spared: list[str]) -> None:
        super().__init__(daemon=True)
        self.stopped = threading.Event()
        self.logs = _Logs(spared)
        self.was_refused_a_process = False
        self._events, self._kept_bytes = file_of(container, "pids", "pids.events"), kept_bytes

    def run(self) -> None:
        while not self.stopped.wait(_PERIOD_S):
            # The file is there only while the container runs.
            with suppress(OSError):
                if self._events and self._events.read_text().split() != ["max", "0"]:
                    self.was_refused_a_process = True
            with suppress(OSError, RecursionError):
                room = os.statvfs("/logs")
                if (room.f_blocks - room.f_bfree) * room.f_frsize > self._kept_bytes:
                    self.logs.trim(self._kept_bytes)


class _Logs:
    """The ends of the largest logs are thrown away, so that no write ever finds /logs full."""

    def __init__(self, spared: list[str]) -> None:
        self._spared = spared
        # How much stays of each file that has been cut, by its inode.
        self._cuts: dict[int, int] = {}

    def trim(self, kept_bytes: int) -> None:
        """A hole frees the memory, and leaves the writer's position alone."""
        level = _level([_held(file) for file in self._files()], kept_bytes)
        for file in self._files():
            status = os.fstat(file)
            cut = min(level, self._cuts.get(status.st_ino, level))
            if _held(file) > cut:
                self._cuts[status.st_ino] = cut
                hole = map(ctypes.c_int64, (cut, status.st_size))
                _libc.fallocate(file, _PUNCH_HOLE_AND_KEEP_SIZE, *hole)

    def close(self, kept_bytes: int) -> tuple[int, int]:
        """Ends each file where it was cut. Returns how much is left, and how much was dropped."""
        self.trim(kept_bytes)
        dropped_bytes = 0
        for file in self._files():
            status = os.fstat(file)
            size = min(status.st_size, self._cuts.get(status.st_ino, status.st_size))
            dropped_bytes += status.st_size - size
            os.ftruncate(file, size)
        return sum(map(_held, self._files())), dropped_bytes

    def _files(self) -> Iterator[int]:
        """Each is open until the next is asked for. No link is followed."""
        for path, _, names, folder in os.fwalk("/logs"):
            for name in (n for n in names if f"{path}/{n}" not in self._spared):
                try:
                    if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
                        continue
                    file = os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                except OSError:
                    continue
                try:
                    yield file
                finally:
                    os.close(file)


def _held(file: int) -> int:
    return os.fstat(file).st_blocks * _BLOCK_BYTES


def _level(sizes: list[int], total: int) -> int:
    """The length, in whole pages, to which the largest files must be cut for all to fit."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := total // (len(sizes) - done)):
            return share - share % os.sysconf("SC_PAGESIZE")
        total -= size
    return max(sizes, default=0)


def start_watch(container: str, kept_bytes: int, spared: list[str]) -> None:
    """`container` is the endpoint's ID. The files in `spared` are never cut, nor counted."""
    end_watch()
    _running.append(_Watch(container, kept_bytes, spared))
    _running[0].start()


def was_refused_a_process() -> bool:
    return any(watch.was_refused_a_process for watch in _running)


def stop_watch(kept_bytes: int) -> tuple[int, int]:
    """Cuts the logs to this size. Returns how many bytes are kept, and how many were dropped."""
    [watch] = _running
    end_watch()
    return watch.logs.close(kept_bytes)


def end_watch() -> None:
    while _running:
        watch = _running.pop()
        watch.stopped.set()
        watch.join()
