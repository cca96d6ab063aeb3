"""What users and endpoints wrote stays text in the dashboard, and never runs."""

import csv
import gzip
import io
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

from playwright.sync_api import Error, expect

from quicrig.reports.site import write_site
from support.browser import (
    card,
    choose,
    exported,
    follow,
    open_site,
    reload,
)
from support.raw_runs import cell, measured, save_run, site_of


def test_no_file_of_an_endpoint_runs_under_a_server_that_knows_few_types(browser, tmp_path):
    page_text = b"<html><script>document.title = 'ran'</script>"
    names = ["server/x", "server/x.log", "server/x.qlog", "server/x.json", "server/x.html"]
    names += ["server/x.html.sqlog", "server/x.html.zst", "client/x.pcap", "sim/x.pcap"]
    files = dict.fromkeys(names, page_text) | {
        "server/x.html.gz": gzip.compress(page_text),
        "sim/real.pcap": b"\xd4\xc3\xb2\xa1" + page_text,
    }
    run = save_run(
        tmp_path / "run", [cell("a", "a", "t", attempts=[{"outcome": "passed", "logs": "1"}])]
    )
    for name, content in files.items():
        (run / "1" / name).parent.mkdir(parents=True, exist_ok=True)
        (run / "1" / name).write_bytes(content)
    write_site([run], tmp_path / "site")
    copies = [file for file in tmp_path.glob("site/runs/*/logs/**/*") if file.is_file()]

    class Handler(SimpleHTTPRequestHandler):
        """As Apache does, it goes by the last suffix that it knows, and else names no type."""

        def do_GET(self):
            file = tmp_path / self.path[1:]
            types = {".txt": "text/plain", ".html": "text/html"}
            self.send_response(200)
            for suffix in [suffix for suffix in file.suffixes if suffix in types][-1:]:
                self.send_header("Content-Type", types[suffix])
            if file.suffix == ".gz":
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(file.read_bytes() if file.is_file() else b"")

    def runs(file):
        with browser.new_page() as page:
            try:
                page.goto(f"http://127.0.0.1:{server.server_port}/{file.relative_to(tmp_path)}")
            except Error as error:
                assert "Download is starting" in error.message or "ERR_ABORTED" in error.message
                return False
            return page.title() == "ran"

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            assert runs(run / "1/server/x.log") and runs(run / "1/server/x.html.gz")
            assert len(copies) == len(files) and not [*filter(runs, copies)]
        finally:
            server.shutdown()


def test_markup_formulas_and_special_names_stay_text(browser, tmp_path):
    markup = '</script><a href="javascript:alert(1)"><img src=x>&a=#%'
    formula = '=HYPERLINK("x","y")'
    names = [markup, "__proto__", formula]
    free_text = {"reason": formula, "warnings": [markup], "command": markup, "link": markup}
    cells = [cell(name, name, name, "failed", **free_text) for name in names]
    cells += [measured(markup, formula, [5], settings={"__proto__": value}) for value in names]
    stacks = {
        markup: {"url": "https://example.org/stack", "origin": markup, "datapath": markup},
        "__proto__": {"url": "javascript:alert(1)//https://", "version": "7.7"},
    }
    site = site_of(tmp_path, cells, stacks=stacks, notes=[markup], profile=markup, id=markup)
    with open_site(browser, site) as page:
        view = page.locator("#view")
        assert sorted(page.locator(".card h3").all_inner_texts()) == sorted(names)
        expect(card(page, "__proto__").locator("dd")).to_have_text(
            ["7.7", "javascript:alert(1)//https://"]
        )
        expect(page.locator(".facts a")).to_have_attribute("href", "https://example.org/stack")

        follow(page, "Interop")
        rows = list(csv.DictReader(io.StringIO(exported(view, "CSV"))))
        assert [row["server"] for row in rows] == [markup, "__proto__", f"'{formula}"]
        assert {row["reason"] for row in rows} == {f"'{formula}"}
        assert [row["server"] for row in json.loads(exported(view, "JSON"))["rows"]] == names
        choose(page, "stack", markup)
        page.locator(".chip").click()
        reload(page)
        expect(page.locator("#detail-title")).to_have_text(markup)
        expect(page.locator("img")).to_have_count(0)
        page.click("#close-detail")

        for name in ("Performance", "Experiments"):
            follow(page, name)
            expect(view.locator("a[href^=javascript], svg a, img")).to_have_count(0)
            drawing = ElementTree.fromstring(exported(view, "SVG"))
            assert markup in "".join(drawing.itertext())
            assert not [tag for tag in ("a", "img", "script") if drawing.findall(f".//{{*}}{tag}")]
        expect(page.locator(".chart")).to_contain_text(f"{markup} → {formula}")


def test_a_saved_picture_is_well_formed_whatever_the_names_hold(browser, tmp_path):
    cells = [measured("a\ufffe\x01", "b", [5], settings={"gso": value}) for value in ("on", "off")]
    with open_site(browser, site_of(tmp_path, cells)) as page:
        for name in ("Performance", "Experiments"):
            follow(page, name)
            drawing = ElementTree.fromstring(exported(page.locator("#view"), "SVG"))
            assert "a\ufffd\ufffd" in "".join(drawing.itertext())
