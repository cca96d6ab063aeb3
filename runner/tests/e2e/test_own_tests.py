"""A user's own tests, written from the manual or from the first release's examples."""

import re

from quicrig.basics import resources
from support import cli
from support.released import RELEASED

# The built-in tests already have their names.
RENAMING = """
import dataclasses
TESTS = [
    dataclasses.replace(test, name=f"my-{test.name}", abbreviation=f"my-{test.abbreviation}")
    for test in TESTS
]
"""


def test_the_manuals_example_and_the_releases_modules_give_verdicts(tmp_path):
    (folder := tmp_path / "tests").mkdir()
    [example] = re.findall(
        r"```python\n(.*?)```", (resources.ROOT / "docs/tests.md").read_text(), re.S
    )
    (folder / "example.py").write_text(example)
    for module in (RELEASED / "testcases").glob("*.py"):
        (folder / module.name).write_text(module.read_text() + RENAMING)
    line = "-s debian-quic-go,quiche -c picoquic -t newtoken,my-H,my-S,my-BG --set size=16MiB"
    finished = cli.run(tmp_path / "run", f"{line} --set repetitions=1 --testcases", folder)
    others = [cell for cell in finished.cells if cell["outcome"] != "passed"]
    assert [(cell["server"], cell["test"], cell["outcome"]) for cell in others] == [
        ("quiche", "newtoken", "failed")
    ], finished.stdout
    assert "server sent no NEW_TOKEN" in others[0]["reason"] and len(finished.cells) == 8
    assert finished.cell(server="quiche", test="my-bulkgoodput")["samples"][0]["verified"]
