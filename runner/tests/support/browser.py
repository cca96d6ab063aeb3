"""Opens a site in real Chromium, and fails on a console error or a request that leaves the site.

with chromium() as browser, open_site(browser, site) as page:
    expect(page.locator(".cards")).to_contain_text("quiche")
"""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

DESKTOP = {"width": 1360, "height": 900}
PHONE = {"width": 390, "height": 844}


@contextmanager
def chromium():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        raise RuntimeError("The dashboard's tests need `chromium` on PATH: apt install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_site(browser, site, *, fragment="", viewport=DESKTOP, color_scheme="light"):
    """Yields the drawn page. `site` is a folder, or the URL of one with a final slash."""
    root = f"{site.resolve().as_uri()}/" if isinstance(site, Path) else site
    problems = []

    def block(route):
        problems.append(f"request outside the site: {route.request.url}")
        route.abort()

    def note_console(message):
        if message.type == "error":
            problems.append(f"console error: {message.text}")

    context = browser.new_context(viewport=viewport, color_scheme=color_scheme)
    try:
        context.set_default_timeout(30_000)
        context.route(lambda url: not url.startswith(root), block)
        page = context.new_page()
        page.on("console", note_console)
        page.on("pageerror", lambda error: problems.append(f"uncaught: {error}"))
        try:
            page.goto(f"{root}index.html{fragment}")
            wait_until_drawn(page)
            yield page
        except Exception as error:
            for problem in problems:
                error.add_note(problem)
            raise
    finally:
        context.close()
    assert not problems, "\n".join(problems)


def wait_until_drawn(page):
    page.wait_for_selector("main[aria-busy=false]")


def follow(page, link):
    """Follows the first link of this name to another view, and waits for that."""
    with page.expect_navigation():
        page.get_by_role("link", name=link, exact=True).first.click()
    page.evaluate("new Promise(requestAnimationFrame)")
    wait_until_drawn(page)


def reload(page):
    page.reload()
    wait_until_drawn(page)


def choose(page, key, value):
    page.select_option(f"#choice-{key}", value)
    wait_until_drawn(page)


def exported(scope, kind):
    """The text that the first button for this kind of file saves."""
    with scope.page.expect_download() as download:
        scope.get_by_role("button", name=kind, exact=True).first.click()
    return download.value.path().read_text(encoding="utf-8")


def result(scope, test, server, client):
    return scope.get_by_role("button", name=f"{test}, server {server}, client {client}:")


def card(page, name):
    return page.get_by_role("article", name=name, exact=True)


def assert_whole(page):
    """Nothing spills over the page's side, and no missing value shows as a word."""
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    text = page.locator("body").inner_text()
    assert re.findall(r"\b(?:undefined|null|NaN|Infinity|false|1970-)|\[object", text) == []
