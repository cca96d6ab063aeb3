"""A site that the release c3826a9 wrote, after a later report."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

from playwright.sync_api import expect

from quicrig.reports.site import write_site
from support.browser import assert_whole, open_site
from support.released import RELEASED
from support.runs import result, run_of, saved

KEY = "a7cf3784cf65"


def test_its_permalinks_still_lead_to_the_same_cells_and_logs(browser, tmp_path):
    site = shutil.copytree(RELEASED / "site", tmp_path / "site")
    write_site([saved(tmp_path / "later", run_of(result(), start_time=2e9))], site)
    handshake = f"#view=interop&run={KEY}&cell={KEY}%2Fotter%2Fotter%2Fhandshake"
    bulk = f"#view=goodput&run={KEY}&cell={KEY}/otter/otter/bulkgoodput/size%3D1MiB+warmup%3D0"
    with open_site(browser, site, fragment=handshake) as page:
        expect(page.get_by_role("dialog")).to_contain_text("seed 811595570")
        href = page.get_by_role("link", name="client/keys.log").evaluate("link => link.href")
        original = RELEASED / "run/otter_otter/handshake/client/keys.log"
        assert Path(unquote(urlsplit(href).path)).read_bytes() == original.read_bytes()
    with open_site(browser, site, fragment=bulk) as page:
        expect(page.locator(".headline")).to_contain_text("9.25 Mbit/s")
        assert_whole(page)
