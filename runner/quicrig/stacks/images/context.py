"""The files that a build is given."""

import io
import os
import ssl
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from quicrig.basics.errors import HostError, UsageError
from quicrig.stacks.images.recipes import Recipe

_CA_VARIABLES = ("QUICRIG_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


def context_files(recipe: Recipe) -> dict[str, bytes]:
    return recipe.contents() | ({"host-ca.crt": _ca_bundle()} if recipe.downloads else {})


def write_archive(files: Mapping[str, bytes], target: IO[bytes]) -> None:
    """Modes and times are left out, so that every checkout and wheel hits the same cache."""
    with tarfile.open(fileobj=target, mode="w") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            member.mode = 0o755 if data.startswith(b"#!") else 0o644
            tar.addfile(member, io.BytesIO(data))


def _ca_bundle() -> bytes:
    """The system's authorities, and any that the environment names."""
    named = {name: os.environ[name] for name in _CA_VARIABLES if os.environ.get(name)}
    for name, file in named.items():
        if not Path(file).is_file():
            raise UsageError(f"{name} names {file}, which is not a file. Correct or unset it.")
    system = [ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_BUNDLES]
    files = dict.fromkeys(
        Path(f).resolve() for f in (*system, *named.values()) if Path(f).is_file()
    )
    if not files:
        raise HostError("no CA certificates were found. Set QUICRIG_CA_BUNDLE to a PEM file.")
    return b"\n".join(file.read_bytes() for file in files)
