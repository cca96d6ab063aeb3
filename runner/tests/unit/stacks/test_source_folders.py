import json

import pytest

from quicrig.basics.errors import UsageError
from quicrig.stacks.entries import built_in_entries, with_sources
from quicrig.stacks.images import all_recipes
from quicrig.stacks.libraries import libraries_in, with_libraries
from quicrig.stacks.stack_files import load_entries


def recipes_from(folder):
    return all_recipes(with_sources(built_in_entries(), [f"picoquic={folder}"]))


def test_a_folder_changes_its_own_stacks_images_whenever_it_changes(tmp_path):
    def references():
        return {(r.name, r.reference) for r in recipes_from(tmp_path).values()}

    (tmp_path / "a.c").write_text("one")
    before = references()
    (tmp_path / "a.c").write_text("two")
    changed = {name for name, _ in references() - before}
    assert changed == {"picoquic", "picoquic-builder", "picoquic-library"}


def test_history_and_the_users_own_build_are_left_out(tmp_path):
    for name in ("lib/a.c", ".git/HEAD", "CMakeCache.txt", "CMakeFiles/x.c", "lib/a.o"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("")
    added = recipes_from(tmp_path)["picoquic-library"].added
    assert set(added) == {"source/lib/a.c", "source-origin"}
    assert str(tmp_path).encode() not in added["source-origin"]


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ("picoquic", "takes NAME=DIR"),
        ("quiche=.", "can be built from a folder"),
        ("picoqiuc=.", "picoquic"),
        ("picoquic=/nothing/here", "is not a folder"),
    ],
)
def test_a_mistake_is_named(item, said):
    with pytest.raises(UsageError, match=said):
        with_sources(built_in_entries(), [item])


def test_an_empty_folder_or_a_swapped_image_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds no files"):
        recipes_from(tmp_path)
    with pytest.raises(UsageError, match="both another image and a source folder"):
        with_sources(load_entries(None, ["picoquic=my/image"]), [f"picoquic={tmp_path}"])


DECLARED = {"org.quicrig.version": "1", "org.quicrig.origin": "a copy"}


def test_what_the_build_found_beats_the_manifest():
    labels = with_libraries(DECLARED, "picoquic", "DPDK\t24\tDebian\nPicoquic\t2\ta folder\n")
    assert (labels["org.quicrig.version"], labels["org.quicrig.origin"]) == ("2", "a folder")
    assert [lib.name for lib in libraries_in(labels["org.quicrig.libraries"])] == [
        "Picoquic",
        "DPDK",
    ]


def test_the_manifest_speaks_where_the_build_is_silent():
    listed = json.loads(with_libraries(DECLARED, "quiche", "")["org.quicrig.libraries"])
    assert listed == [{"name": "quiche", "version": "1", "origin": "a copy"}]


@pytest.mark.parametrize("label", ["", "[", '{"name": "x"}', "[1]"])
def test_a_strangers_label_may_hold_anything(label):
    assert libraries_in(label) == ()
