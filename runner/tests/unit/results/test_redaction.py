"""What is made for publishing tells nothing of the user's machines, in any byte."""

import gzip
import json
import lzma
import shlex
import shutil
from pathlib import PurePath

import pytest

from quicrig.reports.site import write_site
from quicrig.reports.site.files import data_script
from quicrig.results.model import Selection
from quicrig.results.redaction import Redactor, run_names
from quicrig.testcase import MiB
from support.cli import invoke
from support.released import RELEASED
from support.runs import measured, result, run_of, saved
from support.sites import copied_logs, script_data

PROFILE, STACKS = "/home/wombat/lab's files/two.yaml", "/srv/numbat/stacks"
SAID = (
    "HTTPS_PROXY=http://me:hunter2@proxy.example:3128 {'http_proxy': 'me:hunter2@proxy'} "
    "via https://me:hunter2@proxy.example, ssh quokka@Bilby.lab.example (bilby, user quokka), "
    "echidna at 10.77.0.1, 10.77.0.2:443 and fd77:0:0:0:0:0:0:1, 02:AB:CD:EF:77:01 to "
    f"02-ab-cd-ef-77-02, {PROFILE}, {STACKS}/x and /home/wombat"
)
SECRETS = (
    *("hunter2", "quokka", "bilby", "echidna", "wombat", "numbat", "lab's", "10.77.", "fd77:"),
    *("ab:cd:ef", "ab-cd-ef", "/var/potoroo"),
)
PROFILE_VALUES = {
    "description": SAID,
    "server": {"host": "quokka@bilby.lab.example", "ipv4": "10.77.0.1/24", "ipv6": "fd77::1/64"},
    "client": {"host": "h2", "ipv4": "10.77.0.2/24", "mac": "02:ab:cd:ef:77:01"},
    "capture": {"host": "echidna"},
}


def private_run(folder, outcome="failed"):
    said = f"{SAID} in '/var/potoroo/a b/c'"
    cards = {role: {"host": PROFILE_VALUES[role]["host"]} for role in ("server", "client")}
    attempt = {"outcome": outcome, "reason": said, "logs": "a_b/1", "files": ["output.txt"]}
    common = {
        "reason": said,
        "warnings": [said],
        "command": shlex.join(["quicrig", "run", "--profile", PROFILE, "--source", f"a={STACKS}"]),
        "hardware": {"crosses_wire": True, **cards},
    }
    run = run_of(
        measured(
            [],
            samples=[{"goodput_mbps": 1, "server": {"effective": {"peer": said}}}],
            cpu_profiles={
                "server": {"event": "cycles", "categories": {}, "samples": 1, "flame_graph": "f"}
            },
            **common,
        ),
        result(outcome, attempts=[attempt], **common),
        result("failed", "ecn", known_failure=said),
        notes=[said],
        experiment=said,
        profile="two",
        profile_values=PROFILE_VALUES,
        stacks={"a": {"origin": f"the folder {STACKS}", "url": "https://me:hunter2@example.org/"}},
        selection=Selection(profile=PROFILE, implementations=STACKS),
    )
    files = {
        "f": f'<svg xmlns="http://www.w3.org/2000/svg"><text>{SAID}</text></svg>'.encode(),
        "a_b/1/output.txt": f"first\n{SAID}\nlast".encode(),
        "a_b/1/server/10.77.0.2.qlog": json.dumps({"x": SAID}).replace("/", "\\/").encode(),
        "a_b/1/server/x.qlog.gz": gzip.compress(SAID.encode()),
        "a_b/1/client/x.xz": lzma.compress(SAID.encode()),
        "a_b/1/client/own.pcap": b"\xd4\xc3\xb2\xa1" + bytes(40) + SAID.encode(),
        "a_b/1/capture.pcap": b"\xd4\xc3\xb2\xa1" + SAID.encode(),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return saved(folder, run)


def secrets_in(*places):
    """In the names and the bytes of all files, packed or not."""
    found = set()
    for place in places:
        for file in filter(lambda path: path.is_file(), (place, *place.rglob("*"))):
            content = file.read_bytes()
            for start, unpack in ((b"\x1f\x8b", gzip.decompress), (b"\xfd7zXZ", lzma.decompress)):
                content = unpack(content) if content.startswith(start) else content
            whole = (str(file.relative_to(place)).encode() + content).lower().replace(b"\\", b"")
            found |= {secret for secret in SECRETS if secret.encode() in whole}
    return found


def test_no_published_byte_holds_a_private_detail(tmp_path):
    home, public = tmp_path / "home/wombat", tmp_path / "public"
    run = private_run(home / "run")
    assert secrets_in(run) == set(SECRETS)
    other = {"server": {"host": "h1", "ipv4": "10.77.9.1/24"}}
    base = saved(home / "base", run_of(result(), profile="two", profile_values=other))
    public.mkdir()
    done = {
        "site": invoke("report", run, home / "absent", "-o", public / "site"),
        "csv": invoke("export", run, "--every-cell"),
        "comparison": invoke("compare", base, run, "-o", public / "comparison.md"),
        "summary": invoke("merge", run, "-l", home / "merged", "--markdown"),
    }
    assert [finished.status for finished in done.values()] == [0, 0, 1, 0]
    for name in ("csv", "comparison", "summary"):
        assert "hidden" in done[name].stdout
        (public / name).write_text(done[name].stdout)
    for name in ("junit.xml", "result.json"):
        shutil.copy(home / "merged" / name, public)
    write_site([home / "merged"], public / "merged")
    assert secrets_in(public) == set()
    assert not [f for f in public.rglob("*.*") if f.is_file() and bytes(tmp_path) in f.read_bytes()]

    assert "another server.host" in done["comparison"].stdout
    logs = copied_logs(public / "site")
    assert sorted(logs) == [
        "a_b/1/output.txt",
        "a_b/1/server/[address].qlog",
        "a_b/1/server/x.qlog.gz",
    ]
    assert logs["a_b/1/output.txt"].startswith(b"first\nHTTPS_PROXY=[hidden] {")
    assert "[user]" in json.loads(logs["a_b/1/server/[address].qlog"])["x"]
    assert b"[mac]" in gzip.decompress(logs["a_b/1/server/x.qlog.gz"])
    assert secrets_in(run) == set(SECRETS)


def test_reporting_into_a_site_of_the_release_cleans_its_earlier_runs(tmp_path):
    site = shutil.copytree(RELEASED / "site", tmp_path / "site")
    [outline] = site.glob("runs/*/run.js")
    values = PROFILE_VALUES | {"description": "on bilby"}
    outline.write_text(data_script(script_data(outline) | {"profile_values": values}))
    for log in site.rglob("keys.log"):
        log.write_text(SAID.replace(PROFILE, "").replace(STACKS, ""))
    next(site.rglob("*.qlog")).write_bytes(bytes(100))
    names = copied_logs(site).keys()
    write_site([saved(tmp_path / "new", run_of(result()))], site)
    assert secrets_in(site) == set() and copied_logs(site).keys() == names
    assert not [script for script in site.rglob("*.js") if "/srv/lab" in script.read_text()]
    assert {f.suffix for f in site.glob("runs/*/logs/**/*") if f.is_file()} == {".txt", ".pcap"}


@pytest.mark.parametrize(("piece", "size"), [("x", 4093), ("x", 4093 + MiB), ('"x",', 4092 + MiB)])
def test_a_detail_is_found_wherever_it_lies_in_a_log(tmp_path, piece, size):
    run, line = private_run(tmp_path / "run"), piece * (size // len(piece))
    (run / "a_b/1/output.txt").write_text(f"{line} quokka {line}")
    write_site([run], tmp_path / "site")
    assert copied_logs(tmp_path / "site")["a_b/1/output.txt"].decode() == f"{line} [user] {line}"


@pytest.mark.parametrize(
    "text",
    [
        "the server wrote no readable /logs/report.json, at 9 Mbit/s and 1/2 of it",
        "/usr/bin/env: see https://example.org/a/b, or server4:443/abc",
        "193.167.0.100 and 110.77.0.10 at 12:30:45, key aa:bb:cc:dd:ee:ff:00:11",
        "Debian's quiche failed the test; echidnas did not",
    ],
)
def test_what_tells_nothing_stays(text):
    hosts = {"a": {"host": "root@server"}, "b": {"host": "debian@quiche"}}
    run = run_of(result(server="quiche"), profile_values=PROFILE_VALUES | {"more": hosts})
    assert Redactor([run]).text(text) == text


def test_a_command_keeps_its_words_and_the_names_of_its_files():
    line = shlex.join(["quicrig", "run", "-s", "a b", "--profile", PROFILE, "--pin", "/home/me"])
    run = run_of(result(command=line))
    [cell] = Redactor([run]).run(run).cells
    assert cell.command == "quicrig run -s 'a b' --profile .../two.yaml --pin '~'"


def test_runs_keep_names_that_tell_them_apart():
    folders = ["runs/a", "/home/me/a", "../b/a", "/home/me", "/home/me/a"]
    assert run_names([*map(PurePath, folders)]) == ["runs/a", "a", "a~2", "~", "a"]
