"""What the release wrote or read opens whole."""

import csv
import json
import shutil
from unittest import mock

import pytest

from quicrig.lanes.hardware.journal import FILE, Journal
from quicrig.lanes.hardware.system import System
from quicrig.planning.experiments import load_selections
from quicrig.planning.known_failures import excuse_for, load_known_failures
from quicrig.planning.profiles import load_profile
from quicrig.reports.site import prune_site, write_site, writer
from quicrig.results.model import Selection, load_run
from quicrig.stacks.stack_files import load_entries
from support.cli import invoke
from support.fake_host import FakeHost
from support.released import RELEASED
from support.runs import measured, result, run_of, saved
from support.sites import copied_logs, listed_runs, script_data


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in leaves(item, (*path, key))}


def test_the_run_keeps_every_value():
    written = json.loads((RELEASED / "run/run.json").read_text())
    run = load_run(RELEASED / "run")
    assert leaves(written) <= leaves(run.model_dump(mode="json"))
    assert sorted(c.outcome for c in run.cells) == ["error", "passed", "passed", "unsupported"]


def test_the_site_takes_a_further_run_and_keeps_its_own_with_its_links_and_logs(tmp_path):
    site = shutil.copytree(RELEASED / "site", tmp_path / "site")
    [old] = listed_runs(site)
    outline, logs = script_data(site / "runs" / old["key"] / "run.js"), copied_logs(site)
    later = run_of(result("failed", server="otter", client="otter"), start_time=2e9)
    assert write_site([saved(tmp_path / "later", later)], site).unreadable == []

    kept, _ = listed_runs(site)
    assert (kept["key"], kept["name"], kept["outcomes"]) == (old["key"], "run", old["outcomes"])
    assert leaves(outline) <= leaves(script_data(site / "runs" / old["key"] / "run.js"))
    assert copied_logs(site) == logs and len(logs) == 16
    [change] = script_data(site / "history/index.js")["changes"]
    assert (change["cell"], change["from"]) == ("otter/otter/handshake", "passed")


def test_the_site_is_converted_once_and_then_holds_the_runs_record(tmp_path):
    site = shutil.copytree(RELEASED / "site", tmp_path / "site")
    assert prune_site(site, keep_logs=1) == 0
    [folder] = site.glob("runs/*")
    kept = leaves(load_run(folder).model_dump(mode="json"))
    lost = leaves(json.loads((RELEASED / "run/run.json").read_text())) - kept
    # The release's site never had the first two, and a command names the user's own paths.
    assert all({"selection", "files", "command"} & set(path) for path, _ in lost), lost
    assert script_data(site / "site.js")["latest"] == [folder.name]

    def files():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    before = files()
    write_site([saved(tmp_path / "later", run_of(result()))], site)
    assert files() == before


def test_a_conversion_that_was_interrupted_is_finished_by_the_next_report(tmp_path, monkeypatch):
    site = shutil.copytree(RELEASED / "site", tmp_path / "site")
    logs, later = copied_logs(site), saved(tmp_path / "later", run_of(result(), start_time=2e9))
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(writer, "History", mock.Mock(side_effect=KeyboardInterrupt))
        write_site([later], site)
    assert write_site([later], site).unreadable == []
    assert copied_logs(site) == logs and len(listed_runs(site)) == 2


def test_the_csv_keeps_every_column_and_value():
    with (RELEASED / "samples.csv").open(newline="") as file:
        written = list(csv.DictReader(file))
    exported = invoke("export", "run", "--every-cell", cwd=RELEASED).stdout.splitlines()
    assert leaves(written) <= leaves(list(csv.DictReader(exported))) and len(written) == 6


def test_the_journal_undoes_what_was_left_on_a_host():
    host = FakeHost("ice")
    before = host.state()
    host.files |= {FILE: (RELEASED / "journal").read_text(), "/proc/sys/net/core/rmem_max": "8"}
    host.modules |= {"vfio_iommu_type1", "vfio_pci"}
    for port in ("0000:01:00.0", "0000:02:00.0"):
        host.set_vf_count(port, 1)
        host.nic(port).is_up = True
    host.nic("0000:01:00.0").mtu = "9000"
    journal = Journal.found_on(System(host))
    assert list(journal.open) == list(range(1, 12))
    journal.close()
    assert host.state() == before


def test_the_profile():
    profile = load_profile(str(RELEASED / "profile.yaml"))
    sides = (profile.server, profile.client)
    assert [(s.host, s.attachment, s.port, str(s.ipv4), s.hugepages) for s in sides] == [
        ("lab@server.example", "port", "0000:3b:00.0", "10.0.0.2/24", 256 << 20),
        ("lab@client.example", "port", "enp3s0", "10.0.0.3/24", 256 << 20),
    ]
    assert (profile.capture.host, profile.capture.port) == ("tap.example", "eno2")


def test_the_manifest():
    entry = load_entries(RELEASED / "otter")["otter"]
    assert (entry.url, set(entry.roles)) == (
        "https://github.com/aiortc/aioquic",
        {"server", "client"},
    )
    labels = [entry.label(name) for name in ("version", "origin", "http")]
    assert labels == ["1.2", "Debian's package", "0.9"]


def test_the_experiment():
    parts = load_selections(RELEASED / "experiment.yaml", Selection(), is_quick=True)
    sockets, dpdk = parts["sockets"], parts["dpdk"]
    assert sockets.servers == sockets.clients == ("msquic", "lsquic", "quiche", "picoquic")
    assert sockets.same_stack and sockets.sweeps == ("gso=off,on", "gro=off,on")
    assert (dpdk.profile, set(dpdk.settings)) == ("local-memif", {"size=512MiB", "repetitions=3"})


def test_the_known_failures():
    known = load_known_failures(RELEASED / "known-failures.yaml")
    cells = [
        result("failed", "ecn", "ngtcp2", "quiche-xdp"),
        measured([], settings={"gso": "on"}),
        result("failed", "ecn", "ngtcp2", "picoquic"),
    ]
    assert [excuse_for(cell, known) for cell in cells] == [
        "ECN counts are not echoed yet",
        "GSO stalls on this kernel",
        "",
    ]
