import json

import pytest

from quicrig.basics import resources
from quicrig.basics.errors import UsageError
from quicrig.basics.units import format_size, parse_size
from quicrig.planning.profiles import Profile, load_profile
from quicrig.results.model import load_run

PROFILE = "format: 1\nserver:\n  attachment: veth\n  cores: [2, 3]\nclient:\n  attachment: veth\n"


def profile_from(tmp_path, text, encoding="utf-8"):
    (tmp_path / "p.yaml").write_bytes(text.encode(encoding))
    return load_profile(str(tmp_path / "p.yaml"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PROFILE.replace("\n", "\r\n"), "utf-8-sig"),
        (PROFILE, "utf-16"),
        (PROFILE.replace("veth", "VETH"), "utf-8"),
        (PROFILE.replace("[2, 3]", "2, 3"), "utf-8"),
        (PROFILE + "  dpdk:\n", "utf-8"),
    ],
)
def test_a_profile_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert profile_from(tmp_path, text, encoding) == profile_from(tmp_path, PROFILE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PROFILE.replace("cores", "coers"),
            "p.yaml:4: server.coers: unknown key. Did you mean 'cores'?",
        ),
        (
            PROFILE.replace("veth", "vath", 1),
            "p.yaml:3: server.attachment: unknown value 'vath'. Did you mean 'veth'?",
        ),
        (PROFILE.replace("veth", "memif", 1), "Give both the same attachment"),
        (
            PROFILE.replace("veth", "memif").replace("cores: [2, 3]", "dpdk: {mbufs: 8191}"),
            "p.yaml:4: server.dpdk: a memif with 4096 descriptors needs 8256 mbufs",
        ),
        (PROFILE + "  cores: 3\n", "both roles have core 3"),
        (PROFILE + "  dpdk: {burst: 0}\n", "p.yaml:7: client.dpdk.burst"),
        (PROFILE + "mtu: 1500\nmtu: 9000\n", "p.yaml:8: the key 'mtu' appears twice"),
        (PROFILE.replace("format: 1", "format: 2\nnovelty: 1"), "reads format 1, not 2"),
        (PROFILE.replace("3]", "3"), "not valid YAML"),
        ("", "format: this key is missing"),
        ("- a\n", "expected keys with values"),
        ("a: &a [*a]\n", "nested too deeply"),
        ("#" * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_in_a_profile_is_located(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        profile_from(tmp_path, text)
    assert message in str(raised.value)


def test_the_shipped_schema_is_that_of_the_model():
    shipped = json.loads((resources.PROFILES / "profile.schema.json").read_text())
    assert shipped == Profile.model_json_schema()


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("256MiB", 256 << 20),
        ("4G", 4 << 30),
        ("4 gib", 4 << 30),
        ("1GB", 10**9),
        ("1.5KiB", 1536),
        ("77", 77),
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size == parse_size(format_size(size))


def test_a_run_of_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 2, "cells": []}')
    with pytest.raises(UsageError, match="has format 2"):
        load_run(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "cells": [{"server": "a"}', "not valid JSON.*must be whole"),
        ('{"format": 1, "cells": [], "id": "a', "not valid JSON.*must be whole"),
        ("", "not valid JSON.*must be whole"),
        ('{"format": 1, "cells": [], "x": ' + "[" * 32 + "]" * 32 + "}", "the limit is 32 levels"),
        ("[" * 100_000, "the limit is 32 levels"),
        ('{"format": ' + "1" * 5000 + "}", "too many digits"),
        ('{"format": 1, "cells": [{"server": "a"}]}', "cells.0.client: Field required"),
        ('{"results": []}', "`quicrig import` converts"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_damaged_run_is_refused_by_name_and_cause(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UsageError, match=f"run.json.*{message}"):
        load_run(tmp_path)


def test_a_run_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "run.json").open("wb") as sparse:
        sparse.truncate(1 << 40)
    with pytest.raises(UsageError, match="larger than the limit of 256 MiB"):
        load_run(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_run_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "run.json").write_bytes('{"format": 1,\r\n"id": "é", "cells": []}'.encode(encoding))
    assert load_run(tmp_path).id == "é"
