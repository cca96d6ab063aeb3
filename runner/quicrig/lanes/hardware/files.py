"""Those of the states in `changes` that are a matter of files alone."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import Field

from quicrig.basics.errors import HostError
from quicrig.basics.typed_files import Strict
from quicrig.lanes.hardware.system import OWN_FOLDER, System

# By the suffix of a packed file.
UNPACKERS = {".xz": "xz", ".zst": "zstd"}
OwnFolder = Annotated[str, Field(pattern=rf"^{OWN_FOLDER}/[a-z-]+$")]


class Gone(HostError):
    """The device or file no longer exists, so there is nothing left to undo on it."""


class FileValue(Strict):
    kind: Literal["file"] = "file"
    path: str
    value: str

    def reach(self, system: System) -> None:
        if (before := system.value(self.path)) is None:
            raise Gone(f"{system.name} has no {self.path}")
        if before != self.value:
            system.write(self.path, self.value)
            if (got := system.value(self.path)) != self.value:
                raise HostError(f"{self.path} on {system.name} became {got}, not {self.value}")


class FileValues(Strict):
    """Files that have gone are passed over."""

    kind: Literal["files"] = "files"
    values: dict[str, str]

    def reach(self, system: System) -> None:
        def differing() -> dict[str, str]:
            now = system.read(self.values)
            return {path: self.values[path] for path in now if now[path] != self.values[path]}

        if wanted := differing():
            system.write_each(wanted)
            for path, value in differing().items():
                raise HostError(f"{path} on {system.name} did not become {value}")


class Unpacked(Strict):
    """The folder holds a plain copy of each file, whether that is a link or packed."""

    kind: Literal["unpacked"] = "unpacked"
    folder: OwnFolder
    sources: tuple[str, ...]

    def reach(self, system: System) -> None:
        system.run("mkdir", "--parents", self.folder)
        system.run("cp", "--dereference", *self.sources, self.folder)
        for source in map(PurePosixPath, self.sources):
            if unpacker := UNPACKERS.get(source.suffix):
                system.run(unpacker, "--decompress", "--force", f"{self.folder}/{source.name}")


class Removed(Strict):
    kind: Literal["removed"] = "removed"
    folder: OwnFolder

    def reach(self, system: System) -> None:
        system.run("rm", "--force", "--recursive", self.folder)
