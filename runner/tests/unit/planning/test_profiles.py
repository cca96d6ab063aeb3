"""Profiles with network cards, as people type them and as they get them wrong."""

import json
from pathlib import Path

import pytest

from quicrig.basics.errors import UsageError
from quicrig.basics.notation import format_cpus
from quicrig.lanes.hardware.drafts import draft_from_tum
from quicrig.planning.profiles import Profile, built_in_profiles, load_profile
from support import cli

PROFILE = """\
format: 1
server:
  host: me@alpha
  attachment: vf
  port: 0000:3b:00.1
  mac: "12:34:56:00:10:02"
  ipv4: 10.0.0.1/24
  cores: [2, 3, 4]
  hugepages: 4GiB
  tuning: {offloads: {gro: false}}
client:
  attachment: port
  port: ens1f0
  ipv4: 10.0.0.2/24
"""


def read(folder: Path, text: str) -> Profile:
    (folder / "p.yaml").write_bytes(text.encode())
    return load_profile(str(folder / "p.yaml"))


@pytest.mark.parametrize(
    ("usual", "typed"),
    [
        ("0000:3b:00.1", "0000:3B:00.1"),
        ("0000:3b:00.1", "3b:00.1"),
        ("0000:3b:00.1", "3B:0.1"),
        ("4GiB", "4G"),
        ("4GiB", "4096 MiB"),
        ("\n", "\r\n"),
        # YAML 1.1 reads these two as numbers: one in base 60, and one in base 10.
        ('"12:34:56:00:10:02"', "12:34:56:00:10:02"),
        ('"12:34:56:00:10:02"', "123456001002"),
        ('"12:34:56:00:10:02"', "12-34-56-0-10-2"),
        ('"12:34:56:00:10:02"', "1234.5600.1002"),
        ("[2, 3, 4]", "2-4"),
        ("[2, 3, 4]", "[2-3, 4]"),
        ("/24", ""),
        ("gro: false", "GRO: Off"),
        ("attachment: vf", "attachment: VF"),
    ],
)
def test_other_spellings_mean_the_same(tmp_path, usual, typed):
    assert read(tmp_path, PROFILE.replace(usual, typed)) == read(tmp_path, PROFILE)


def test_a_pci_address_that_yaml_takes_for_a_number_is_kept(tmp_path):
    assert read(tmp_path, PROFILE.replace("0000:3b:00.1", "18:00.0")).server.port == "0000:18:00.0"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("3b:00.1", "3b:00.8", "p.yaml:5: server.port: '0000:3b:00.8' is neither"),
        ("  port: ens1f0\n", "", "p.yaml:11: client.port: name the port"),
        ('"12:', '"13:', "p.yaml:6: server.mac: 13:34:56:00:10:02 cannot be"),
        (':02"', '"', "p.yaml:6: server.mac: '12:34:56:00:10' is not a MAC"),
        ("10.0.0.2", "10.0.1.2", "p.yaml:14: client.ipv4: the server has 10.0.0.1/24 and"),
        ("10.0.0.1", "193.167.0.1", "p.yaml:7: server.ipv4: 193.167.0.1 cannot be used"),
        ("10.0.0.1", "10.0.0.256", "p.yaml:7: server.ipv4:"),
        ("[2, 3, 4]", "4-2", "p.yaml:8: server.cores: '4-2' is not"),
        ("4GiB", "plenty", "p.yaml:9: server.hugepages: expected a size"),
        ("gro: false", "gro: maybe", "p.yaml:10: server.tuning.offloads.gro:"),
        ("offloads", "ofloads", "p.yaml:10: server.tuning.ofloads: unknown key. Did you mean"),
        ("ens1f0\n", "ens1f0\n  vlan: 5\n", "p.yaml:14: client.vlan: this key is for `attach"),
        ("attachment: port", "attachment: veth", "p.yaml:13: client.port: this key is for the"),
        ("me@alpha", "alpha:2222", "p.yaml:3: server.host: 'alpha:2222' is not"),
        ("client:", "capture: {port: x, hots: y}\nclient:", "capture.hots: unknown key. Did you"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_field(tmp_path, right, wrong, message):
    with pytest.raises(UsageError) as raised:
        read(tmp_path, PROFILE.replace(right, wrong))
    assert message in str(raised.value)


@pytest.mark.parametrize("code", ["a;b", "$(a)", "`a`", "a b", "a\nb", "-oProxyCommand=a", "../a"])
@pytest.mark.parametrize("value", ["me@alpha", "ens1f0", "gro", "10.0.0.1/24"])
def test_no_value_that_reaches_a_command_can_hold_code_or_an_option(tmp_path, value, code):
    with pytest.raises(UsageError):
        read(tmp_path, PROFILE.replace(value, json.dumps(code)))


@pytest.mark.parametrize("command", ["run -t bulkgoodput", "doctor", "hw plan", "hw restore"])
def test_a_mistake_stops_every_command_before_it_runs_anything(tmp_path, command):
    (tmp_path / "p.yaml").write_text(PROFILE.replace("4GiB", "plenty"))
    done = cli.invoke(*command.split(), "--profile=p.yaml", cwd=tmp_path, env={"PATH": ""})
    assert done.status == 2
    assert "p.yaml:9: server.hugepages" in done.stderr


@pytest.mark.parametrize("name", built_in_profiles())
def test_each_built_in_profile_loads(name):
    assert load_profile(name).description


def test_cpus_are_spelt_as_the_kernel_reads_them_back():
    assert format_cpus([7, 0, 1, 4, 5, 6, 9]) == "0-1,4-7,9"


def converted(folder: Path, **testbed: object) -> Profile:
    (folder / "t.json").write_text(json.dumps(testbed))
    return read(folder, draft_from_tum(folder / "t.json"))


def test_both_generations_of_tum_testbed_files_convert(tmp_path):
    old = {"host": "one", "ip": "10.0.0.2", "interface": "enp3s0"}
    new = {"host": "two", "ip": "10.0.1.1", "interface": {"name": "x", "pci_id": "0000:02:00.0"}}
    profile = converted(tmp_path, server=old, client=new, sniffer={"host": "three"})
    assert [(s.host, s.port, str(s.ipv4)) for s in (profile.server, profile.client)] == [
        ("one", "enp3s0", "10.0.0.2/23"),
        ("two", "0000:02:00.0", "10.0.1.1/23"),
    ]
    assert profile.capture is None and "#   host: three" in (tmp_path / "p.yaml").read_text()
    assert converted(tmp_path, server=old, client=new, sniffer=old).capture.port == "enp3s0"
    with pytest.raises(UsageError, match=r"client\.host: 'a b' is not"):
        converted(tmp_path, server=old, client={**new, "host": "a b"})
    with pytest.raises(UsageError, match="its client needs a host and an interface"):
        converted(tmp_path, server=old)
