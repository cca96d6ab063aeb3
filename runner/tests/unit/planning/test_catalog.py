"""Folders of a user's own tests."""

import pytest

from quicrig.planning.catalog import load_tests

MODULE = """
{line}
from quicrig.testcase import TestCase
TESTS = [TestCase(name=NAME, abbreviation=NAME, description="", check=print, files=())]
"""


@pytest.mark.parametrize("line", ["from _shared import NAME", "from ._shared import NAME"])
def test_each_folder_imports_the_module_beside_it(tmp_path, line):
    folders = [tmp_path / "one", tmp_path / "other"]
    for folder in folders:
        folder.mkdir()
        (folder / "_shared.py").write_text(f"NAME = {folder.name!r}")
        (folder / "json.py").write_text(MODULE.format(line=line))
    assert {"one", "other"} < set(load_tests(folders))
