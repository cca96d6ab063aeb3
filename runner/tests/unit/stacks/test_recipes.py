import shutil
import subprocess
import sys
import zipfile

import pytest

from quicrig.basics import resources
from quicrig.planning.profiles import built_in_profiles
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images import INFRASTRUCTURE, all_recipes, recipe_of
from quicrig.stacks.images.context import context_files

ADAPTED = {
    name
    for name in built_in_entries()
    if (resources.IMPLEMENTATIONS / name / "Cargo.toml").exists()
}
ON_THE_SDK = {"sdk", "prover", "libngtcp2"}


@pytest.mark.parametrize(
    ("changed", "rebuilt"),
    [
        ("lsquic/src/main.rs", {"lsquic"}),
        ("quiche/src/adapter/server.rs", {"quiche", "quiceh"}),
        ("libngtcp2/src/main.c", {"libngtcp2"}),
        ("endpoint/src/lib.rs", ADAPTED | ON_THE_SDK),
        ("datapath/src/dpdk/shim.c", ADAPTED | ON_THE_SDK),
        ("picoquic/library.sh", {"picoquic", "picoquic-builder", "picoquic-library"}),
        (
            "Cargo.lock",
            {*ADAPTED, *(f"{name}-builder" for name in ADAPTED), "crates", "shaper", *ON_THE_SDK},
        ),
        ("guide.sh", ADAPTED | ON_THE_SDK),
        ("shaper/src/line.rs", {"shaper"}),
        ("datapath/conformance.sh", set()),
    ],
)
def test_a_change_rebuilds_only_what_holds_it(tmp_path, monkeypatch, changed, rebuilt):
    copy = shutil.copytree(
        resources.IMPLEMENTATIONS, tmp_path / "copy", ignore=shutil.ignore_patterns("target")
    )

    def references():
        return {(r.name, r.reference) for r in all_recipes(built_in_entries()).values()}

    before = references()
    monkeypatch.setattr(resources, "IMPLEMENTATIONS", copy)
    with (copy / changed).open("a") as file:
        file.write("\n")
    assert {name for name, _ in references() - before} == rebuilt


def test_a_profile_can_guide_every_tuned_stack_and_no_other_image():
    tuned = {name for name, entry in built_in_entries().items() if entry.is_tuned}
    assert {r.name for r in all_recipes(built_in_entries()).values() if r.takes_pgo} == tuned


def test_only_builds_that_download_get_the_private_ca(tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("our own authority")
    monkeypatch.setenv("QUICRIG_CA_BUNDLE", str(tmp_path / "ca.pem"))
    recipes = all_recipes(built_in_entries())
    assert b"our own authority" in context_files(recipes["crates"])["host-ca.crt"]
    for name in ("runtime", *built_in_entries()):
        assert "host-ca.crt" not in context_files(recipes[name])


def test_a_wheel_has_one_import_name_and_builds_the_same_images(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=resources.ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert [
        path.name for path in (tmp_path / "site").iterdir() if "dist-info" not in path.name
    ] == ["quicrig"]
    script = """if True:
        from quicrig.basics import resources
        from quicrig.planning import catalog, profiles
        from quicrig.stacks import entries, images
        print(resources.ROOT, (resources.WEB / "index.html").exists(), len(catalog.load_tests()))
        print(images.recipe_of(entries.built_in_entries()["quiche"]).reference)
        print(images.INFRASTRUCTURE["sim"].reference, *profiles.built_in_profiles())
    """
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    assert printed.split() == [
        *(str(tmp_path / "site/quicrig/data"), "True", "31"),
        recipe_of(built_in_entries()["quiche"]).reference,
        *(INFRASTRUCTURE["sim"].reference, *built_in_profiles()),
    ]
