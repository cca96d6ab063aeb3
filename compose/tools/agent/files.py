"""The files of a role. Endpoints write here, so no link is followed and no size is trusted."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

CHUNK_BYTES = 1 << 20


def empty_folders(folders: list[str]) -> None:
    for folder in map(Path, folders):
        for entry in folder.iterdir():
            if stat.S_ISDIR(entry.lstat().st_mode):
                shutil.rmtree(entry)
            else:
                entry.unlink()
        os.chown(folder, 0, 0)
        folder.chmod(0o777)


def write_files(texts: dict[str, str], folders: list[str]) -> None:
    for folder in map(Path, folders):
        folder.mkdir()
        folder.chmod(0o777)
    for path, text in texts.items():
        Path(path).write_text(text)
        Path(path).chmod(0o644)


def make_files(sizes: dict[str, int], keeps_others: bool = False) -> dict[str, str]:
    """Fills /www with random files, a chunk at a time, and returns their digests."""
    if not keeps_others:
        empty_folders(["/www"])
    return {name: _digest(_written(Path("/www", name), size)) for name, size in sizes.items()}


def _written(path: Path, size: int) -> Iterator[bytes]:
    with path.open("wb") as file:
        for offset in range(0, size, CHUNK_BYTES):
            chunk = os.urandom(min(CHUNK_BYTES, size - offset))
            file.write(chunk)
            yield chunk


def digest_repeated(name: str, size: int) -> str:
    """Of a served file's content, repeated up to that size."""

    def chunks(left: int) -> Iterator[bytes]:
        with Path("/www", name).open("rb") as file:
            while left:
                if not (chunk := file.read(min(CHUNK_BYTES, left))):
                    file.seek(0)
                left -= len(chunk)
                yield chunk

    return _digest(chunks(size))


def digest_downloads(sizes: dict[str, int]) -> dict[str, tuple[int, str] | None]:
    """Size and digest of each file; no digest where the size already tells that it is wrong."""
    found: dict[str, tuple[int, str] | None] = {}
    for entry in Path("/downloads").iterdir():
        status = entry.lstat()
        name = entry.name.encode(errors="backslashreplace").decode()
        if stat.S_ISDIR(status.st_mode):
            continue
        if not stat.S_ISREG(status.st_mode):
            found[name] = None
        elif status.st_size != sizes.get(name):
            found[name] = (status.st_size, "")
        else:
            with entry.open("rb") as file:
                found[name] = (status.st_size, _digest(iter(lambda: file.read(CHUNK_BYTES), b"")))
    return found


def _digest(chunks: Iterable[bytes]) -> str:
    digest = xxhash.xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def list_logs(max_depth: int) -> dict[str, int | None]:
    """The size of each regular file under /logs, and None for whatever else is there."""
    found: dict[str, int | None] = {}
    folders = [Path("/logs")]
    while folders:
        for entry in sorted(folders.pop(0).iterdir()):
            status, relative = entry.lstat(), entry.relative_to("/logs")
            if stat.S_ISDIR(status.st_mode) and len(relative.parts) < max_depth:
                folders.append(entry)
            else:
                found[str(relative)] = status.st_size if stat.S_ISREG(status.st_mode) else None
    return found


def read_file(path: str, offset: int, length: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        return os.pread(descriptor, length, offset)
    finally:
        os.close(descriptor)


def embed_secrets(capture: str, keylog: str) -> None:
    """Puts a key log ahead of a pcapng file's packets, so that the file decrypts on its own."""
    rewritten = Path(f"{capture}.new")
    with tempfile.NamedTemporaryFile("w") as secrets:
        print(keylog, file=secrets, flush=True)
        command = ["editcap", f"--inject-secrets=tls,{secrets.name}", capture, str(rewritten)]
        subprocess.run(command, check=True, capture_output=True)
    rewritten.replace(capture)
