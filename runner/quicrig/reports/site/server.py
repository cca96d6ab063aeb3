"""Serves a site on loopback."""

import mimetypes
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from quicrig.basics.errors import UsageError
from quicrig.basics.outputs import unchanged
from quicrig.reports.site.opening import RefusedError, open_inside
from quicrig.reports.site.writer import SITE_SCRIPT

_ADDRESS = "127.0.0.1"
_OWN_NAMES = (_ADDRESS, "localhost", "[::1]")
# A site from an earlier version has the last three.
_TEXT_SUFFIXES = (".txt", ".log", ".qlog", ".sqlog")


class _Server(ThreadingHTTPServer):
    # A page asks for some twenty files at once.
    request_queue_size = 64

    def __init__(self, site: Path, port: int, is_following: bool) -> None:
        super().__init__((_ADDRESS, port), _Handler)
        self.site, self.is_following = site, is_following

    def handle_error(self, request: object, client_address: object) -> None:
        """A browser that leaves in the middle of a download is no news."""
        if not isinstance(error := sys.exception(), ConnectionError):
            print(f"quicrig: a request failed: {error!r}", file=sys.stderr)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        # The site holds TLS keys, which a page that points its own name at loopback must not get.
        host = self.headers.get("Host", _ADDRESS).lower()
        if host not in _OWN_NAMES and host.rpartition(":")[0] not in _OWN_NAMES:
            self.send_error(HTTPStatus.FORBIDDEN, "Ask for this site as localhost")
            return
        path = unquote(self.path.partition("?")[0], errors="surrogateescape")
        relative = PurePosixPath(path.lstrip("/") or "index.html")
        try:
            with unchanged(self.server.site):
                file = open_inside(self.server.site, relative)
        except (RefusedError, FileNotFoundError):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        # Said here and not in the file, so that a published copy never asks for news.
        is_live = self.server.is_following and str(relative) == SITE_SCRIPT
        ending = b"markAsLive();\n" if is_live else b""
        with file:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", _content_type(relative))
            self.send_header("Content-Length", str(os.fstat(file.fileno()).st_size + len(ending)))
            self.send_header("Cache-Control", "no-cache")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            if self.command == "GET":
                shutil.copyfileobj(file, self.wfile)
                self.wfile.write(ending)

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        """A page that follows a run would fill the terminal."""


def _content_type(file: PurePosixPath) -> str:
    if file.suffix in _TEXT_SUFFIXES:
        return "text/plain; charset=utf-8"
    # By the last suffix alone, or `x.html.gz` would count as a page.
    return mimetypes.types_map.get(file.suffix, "application/octet-stream")


@contextmanager
def serving(site: Path, port: int, *, is_following: bool = False) -> Iterator[str]:
    """Gives the site's URL. Port 0 stands for any free one."""
    try:
        server = _Server(site, port, is_following)
    except OSError as error:
        raise UsageError(
            f"cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://{_ADDRESS}:{server.server_port}/"
        finally:
            server.shutdown()
