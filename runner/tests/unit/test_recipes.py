import io
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from quicrig import resources
from quicrig.images import INFRASTRUCTURE, stack_recipes
from quicrig.images.builder import context_archive
from quicrig.stacks import built_in_entries


@pytest.mark.parametrize(
    ("changed", "rebuilt"),
    [
        ("quiche/src/server.rs", {"quiche"}),
        ("picoquic/src/server.rs", {"picoquic"}),
        ("datapath/src/dpdk/shim.c", {"quiche", "picoquic"}),
        ("quiche/boringssl.sh", {"quiche", "quiche-builder"}),
        ("Cargo.lock", {"quiche", "picoquic", "quiche-builder", "picoquic-builder"}),
        ("datapath/conformance.sh", set()),
    ],
)
def test_a_change_rebuilds_only_what_holds_it(tmp_path, monkeypatch, changed, rebuilt):
    copy = shutil.copytree(
        resources.IMPLEMENTATIONS, tmp_path / "copy", ignore=shutil.ignore_patterns("target")
    )

    def references():
        return {
            (r.name, r.reference)
            for entry in built_in_entries().values()
            for r in stack_recipes(entry)
        }

    before = references()
    monkeypatch.setattr(resources, "IMPLEMENTATIONS", copy)
    with (copy / changed).open("a") as file:
        file.write("\n")
    assert {name for name, _ in references() - before} == rebuilt


def test_only_builds_that_download_get_the_private_ca(tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("our own authority")
    monkeypatch.setenv("QUICRIG_CA_BUNDLE", str(tmp_path / "ca.pem"))
    builder, _ = stack_recipes(built_in_entries()["quiche"])
    with tarfile.open(fileobj=io.BytesIO(context_archive(builder))) as context:
        assert b"our own authority" in context.extractfile("host-ca.crt").read()
    assert b"our own authority" not in context_archive(INFRASTRUCTURE["runtime"])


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
        from quicrig import catalog, images, profiles, resources, stacks
        print(resources.ROOT, (resources.WEB / "index.html").exists(), len(catalog.load_tests()))
        print(images.stack_recipes(stacks.built_in_entries()["quiche"])[1].reference)
        print(images.INFRASTRUCTURE["sim"].reference, *profiles.built_in_profiles())
    """
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    assert printed.split() == [
        *(str(tmp_path / "site/quicrig/data"), "True", "26"),
        stack_recipes(built_in_entries()["quiche"])[1].reference,
        *(INFRASTRUCTURE["sim"].reference, "local", "local-memif"),
    ]
