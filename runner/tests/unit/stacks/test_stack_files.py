"""Upstream's JSON, users' folders, and the folder that `stack new` writes."""

import json
import re
import shlex

import pytest

from quicrig.basics.errors import UsageError
from quicrig.planning.plan import make_plan
from quicrig.planning.selection import choose, command_for
from quicrig.results.model import Selection
from quicrig.stacks.entries import built_in_entries, stacks_of
from quicrig.stacks.images import all_recipes, recipe_of
from quicrig.stacks.scaffold import write_stack
from quicrig.stacks.stack_files import load_entries

PRESENT = {"image": "own/quic:1", "url": "https://example.org", "role": "client"}


def entries_in(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "s.json").write_bytes(text.encode(encoding))
    return load_entries(tmp_path / "s.json", **options)


def own_stack(folder, manifest="format: 1\n", dockerfile="FROM scratch\n"):
    folder.mkdir(parents=True)
    (folder / "manifest.yaml").write_text(manifest)
    (folder / "Dockerfile").write_bytes(dockerfile.encode())
    return folder


@pytest.mark.parametrize(
    ("fields", "encoding"),
    [
        (PRESENT, "utf-8-sig"),
        (PRESENT, "utf-16"),
        ({"url": "own/quic:1", "role": "client"}, "utf-8"),
        ({**PRESENT, "url": None, "compliant": True, "path": ["a"]}, "utf-8"),
        ({"Image": " own/quic:1 ", "ROLE ": "Client"}, "utf-8"),
    ],
)
def test_an_entry_reads_the_same_in_every_form(tmp_path, fields, encoding):
    text = json.dumps({"a": fields}, indent=1).replace("\n", "\r\n")
    entry = entries_in(tmp_path, text, encoding)["a"]
    assert (entry.image, entry.roles) == ("own/quic:1", ("client",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": {"image": "x"}, "a": {"image": "y"}}', "appears twice"),
        ('{"a": {"image": "x", "Image": "y"}}', "has the key 'image' twice"),
        ('{"a": {"url": "x"}}', "needs a name and an image"),
        ('{"a": {"url": "https://example.org", "role": "both"}}', "needs a name and an image"),
        ('{"a": {"image": "", "url": "example.org", "role": "both"}}', "needs a name and an image"),
        ('{"a": {"image": "docker pull x"}}', "is not an image's name"),
        ('{"a": {"image": "https://example.org/x"}}', "is not an image's name"),
        ('{"a": {"image": "x", "role": "sever"}}', "Did you mean 'server'?"),
        ('{"a": {"image": "x", "role": ["client"]}}', "needs text as its role"),
        ('{"a": {"image": "x"', "s.json:1: not valid JSON"),
        ('{"a": {"image": "x",}}', "s.json:1: not valid JSON"),
        ("[]", "not an implementations file"),
    ],
)
def test_a_mistake_in_an_implementations_file_is_named(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        entries_in(tmp_path, text)
    assert message in str(raised.value)


def test_a_replaced_image_keeps_nothing_of_the_built_in_one_but_its_role():
    entries = load_entries(None, ["quiche=mine:1", "nginx=mine:2"])
    entry = entries["quiche"]
    assert (entry.image, entry.is_built_in, entry.is_tuned) == ("mine:1", False, False)
    assert entries["nginx"].roles == ("server",)


def test_upstreams_images_are_added_and_displace_nothing():
    built_in, entries = built_in_entries(), load_entries(None, upstream_images=True)
    assert len(entries) == len(built_in) + 17 and built_in.items() <= entries.items()
    assert entries["quic-go"].image == "martenseemann/quic-go-interop:latest"
    assert entries["quiche-upstream"].image == "cloudflare/quiche-qns:latest"
    assert (entries["nginx-upstream"].roles, entries["chrome"].roles) == (("server",), ("client",))


def test_a_file_wins_over_built_in_and_upstream_names_and_a_replacement_over_all(tmp_path):
    text = json.dumps({name: {"image": "file"} for name in ("quiche", "neqo", "quinn")})
    entries = entries_in(tmp_path, text, replacements=["quinn=swap"], upstream_images=True)
    assert [entries[n].image for n in ("quiche", "neqo", "quinn")] == ["file", "file", "swap"]


def test_a_cells_command_brings_in_upstreams_images_again():
    selection = Selection(servers=["neqo"], clients=["quiche"], tests=["H"], upstream_images=True)
    [cell] = make_plan(choose(selection)).cells
    assert "--upstream-images" in shlex.split(command_for(selection, cell, 1))


def test_a_folder_its_manifest_and_the_folder_above_name_the_same_stack(tmp_path):
    manifest = "format: 1\nrole: Server\ndatapaths: udp, DPDK\nhttp: 3\n"
    folder = own_stack(tmp_path / "Mine", manifest)
    for location in (folder, folder / "manifest.yaml", tmp_path):
        stack = stacks_of(load_entries(location))["mine-dpdk"]
        entry = stack.entry
        assert (entry.image, entry.folder, entry.roles) == ("quicrig/mine", folder, ("server",))
        assert stack.is_tuned and entry.http_versions == ["3"]


@pytest.mark.parametrize(
    ("name", "manifest", "message"),
    [
        ("my stack", "format: 1", "Set another with the key `name`"),
        ("quiche", "format: 1", "belongs to one of quicrig's own images"),
        ("a", "format: 1\nname: tools", "belongs to one of quicrig's own images"),
        ("a-dpdk", "format: 1", "has a meaning of its own"),
        ("a", "format: 1\nrol: server", "manifest.yaml:2: rol: unknown key. Did you mean 'role'?"),
        ("a", "format: 1\nhttp: [2]", "manifest.yaml:2: http.0"),
    ],
)
def test_a_mistake_in_a_users_manifest_is_named(tmp_path, name, manifest, message):
    with pytest.raises(UsageError) as raised:
        load_entries(own_stack(tmp_path / name, manifest))
    assert message in str(raised.value)


def test_a_folder_needs_its_files_and_a_name_of_its_own(tmp_path):
    with pytest.raises(UsageError, match=r"holds no manifest\.yaml"):
        load_entries(tmp_path)
    own_stack(tmp_path / "a")
    own_stack(tmp_path / "b", "format: 1\nname: a")
    with pytest.raises(UsageError, match="are both named 'a'"):
        load_entries(tmp_path)
    (tmp_path / "a/Dockerfile").unlink()
    with pytest.raises(UsageError, match="no Dockerfile beside it"):
        load_entries(tmp_path)


@pytest.mark.parametrize("parent", ["base", "sdk", "debian-peers", "nginx", "quiche"])
def test_a_parent_is_the_very_image_that_bears_its_name(tmp_path, parent):
    folder = own_stack(tmp_path / "a", dockerfile=f'arg FIRST="quicrig/{parent}:latest"\r\n')
    recipe = recipe_of(load_entries(folder)["a"])
    assert recipe.parents["FIRST"].reference == all_recipes(built_in_entries())[parent].reference


def test_a_parent_that_is_not_ours_is_refused(tmp_path):
    folder = own_stack(tmp_path / "a", dockerfile="ARG BASE=quicrig/bass\n")
    with pytest.raises(UsageError, match="names the parent quicrig/bass"):
        recipe_of(load_entries(folder)["a"])


@pytest.mark.parametrize("name", ["mine", "null", "1.0"])
def test_a_new_stack_can_be_selected_whatever_its_folder_is_called(tmp_path, name):
    write_stack(name, tmp_path / "My Stacks/x")
    assert load_entries(tmp_path / "My Stacks/x")[name].discards


def test_a_new_stack_overwrites_nothing(tmp_path):
    (tmp_path / "entrypoint.sh").write_text("precious")
    (tmp_path / "Dockerfile").symlink_to("absent")
    with pytest.raises(UsageError, match=r"already holds Dockerfile, entrypoint\.sh"):
        write_stack("mine", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["Dockerfile", "entrypoint.sh"]
    assert (tmp_path / "entrypoint.sh").read_text() == "precious"


def test_a_new_tuned_stack_leaves_all_but_its_library_to_the_sdk(tmp_path):
    files = write_stack("mine", tmp_path, is_tuned=True)
    entry, model = load_entries(tmp_path)["mine"], built_in_entries()["libngtcp2"]
    for label in ("datapaths", "settings", "abilities"):
        assert sorted(entry.declared(label)) == sorted(model.declared(label))
    texts = {file: (tmp_path / file).read_text() for file in files}
    assert [file for file, text in texts.items() if "YOUR LIBRARY" not in text] == ["library.sh"]
    code = "".join(text for file, text in texts.items() if file.startswith("src/"))
    assert not re.search(r"getenv|socket\(|rte_|xsk_|clock_gettime|mmap|xxh|report\.json", code)
    glue = texts["Dockerfile"] + texts["manifest.yaml"] + texts["src/main.c"].split("int main")[1]
    lines = [line for line in glue.splitlines() if re.match(r"\s*[\w.]", line)]
    of_library = r"library\.sh|@flags|^(url|version|origin|settings):|/runtime/"
    assert len([line for line in lines if not re.search(of_library, line)]) <= 30


def test_a_dockerfile_may_not_make_tuned_what_its_manifest_calls_stock(tmp_path):
    label = "LABEL a=b \\\n  org.quicrig.contract=1\n"
    assert load_entries(own_stack(tmp_path / "a", dockerfile="# org.quicrig.contract=1\n"))["a"]
    with pytest.raises(UsageError, match="describes a stock image, but its Dockerfile has"):
        load_entries(folder := own_stack(tmp_path / "b", dockerfile=label))
    (folder / "manifest.yaml").write_text("format: 1\ndatapaths: [dpdk]")
    assert load_entries(folder)["b"].is_tuned
