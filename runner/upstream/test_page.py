"""Upstream's own web page on our result.json, with Debian's copies of the libraries it loads."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

from quicrig.results import GOODPUT
from quicrig.results.model import Run
from support.browser import chromium
from support.cli import run
from support.upstream import real_checkout

CHECKOUT = real_checkout()
SITE = "http://upstream.test"
LIBRARIES = {
    "jquery-3.5.1.slim.min.js": "jquery/jquery.min.js",
    "popper.min.js": "popper.js/umd/popper.min.js",
    "bootstrap.min.js": "bootstrap4/js/bootstrap.min.js",
    "bootstrap.min.css": "bootstrap4/css/bootstrap.min.css",
}


def test_the_page_shows_each_result_in_its_place(tmp_path, monkeypatch):
    libraries = {name: Path("/usr/share/javascript", file) for name, file in LIBRARIES.items()}
    assert all(map(Path.exists, libraries.values())), "apt install libjs-jquery libjs-bootstrap4"
    monkeypatch.chdir(tmp_path)
    line = "-s quiche,picoquic -c picoquic-xdp -t H,V2,BG --set size=64MiB --set repetitions=2"
    recorded = Run.model_validate(run(Path("first"), line).recorded)

    def serve(route):
        """No request leaves the browser."""
        path = urlsplit(route.request.url).path
        files = {
            "/script.js": CHECKOUT / "web/script.js",
            "/styles.css": CHECKOUT / "web/styles.css",
            "/logs/quic/latest/result.json": tmp_path / "first/result.json",
            "/logs/quic/first/result.json": tmp_path / "first/result.json",
        }
        if path == "/quic":
            html = re.sub(r' integrity="[^"]*"', "", (CHECKOUT / "web/index.html").read_text())
            route.fulfill(body=html, content_type="text/html")
        elif path == "/logs/quic/logs.json":
            route.fulfill(body=json.dumps(["first"]))
        elif file := files.get(path) or libraries.get(Path(path).name):
            route.fulfill(path=file, headers={"Access-Control-Allow-Origin": "*"})
        else:
            route.abort()

    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.route("**/*", serve)
        page.goto(f"{SITE}/quic")

        def shown(table, server, result):
            return page.locator(
                f"#{table} td.server-{server}.client-picoquic-xdp a.{result}:visible"
            )

        expect(shown("interop", "picoquic", "succeeded")).to_have_text(["H", "V2"])
        expect(shown("interop", "quiche", "succeeded")).to_have_text(["H"])
        expect(shown("interop", "quiche", "unsupported")).to_have_text(["V2"])
        for cell in (cell for cell in recorded.cells if cell.samples):
            link = shown("measurements", cell.server, "succeeded")
            expect(link).to_contain_text(f"BG: {cell.median(GOODPUT):.0f} (± ")
            assert (tmp_path / link.get_attribute("href").removeprefix("logs/quic/")).is_dir()
        expect(page.locator("#measurements a")).to_have_count(2)
        page.wait_for_load_state("networkidle")
        expect(page.locator("#run-selection-msg")).to_be_empty()
    assert errors == []
