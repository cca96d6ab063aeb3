"""What the action excuses: its peers' own faults, and nothing of the user's."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from quicrig.basics import resources
from quicrig.planning.catalog import load_tests
from quicrig.planning.known_failures import excuse_for, load_known_failures
from support.github import ACTION
from support.runs import result

FINDING = "server did not resend what was lost in mid-transfer: for 23 s it owed stream 0 again"
STALLED = f"{FINDING}; client did not finish within 60 s"


def prepare(folder, **inputs):
    variables = {"NAME": "mine", "IMAGE": "mine", "ARGUMENTS": "", "KNOWN_FAILURES": "", **inputs}
    command = [sys.executable, resources.ROOT / ".github/inputs.py", folder]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def known(folder, **inputs):
    done = prepare(folder, **inputs)
    assert done.returncode == 0, done.stderr
    return load_known_failures(folder / "known-failures.yaml")


def rebinding(reason=STALLED, server="quiche", client="mine"):
    return result("failed", "rebind-port", server, client, reason=reason)


def test_a_peers_fault_is_excused_and_the_users_own_are_not(tmp_path):
    entries = known(tmp_path)
    gave_up = ("client exited with 1; its last output: timeout", "download 'f' has 1,200 bytes ...")
    lost = (
        "cannot tell which side is at fault: the link kept losing what the {} owed in mid-transfer"
    )
    reasons = (STALLED, lost.format("server"), *(f"{FINDING}; {symptom}" for symptom in gave_up))
    assert all(excuse_for(rebinding(reason), entries) for reason in reasons)
    own = [
        rebinding(server="mine", client="quiche"),
        rebinding(server="picoquic"),
        rebinding(lost.format("client")),
        rebinding(f"{FINDING}; client exited with 139"),
        rebinding("client fell silent in mid-transfer; client did not finish within 60 s"),
        rebinding("client image cannot start: no such file"),
        rebinding("download 'f' has the right size (9 bytes) but differs from the file served"),
    ]
    assert [cell for cell in own if excuse_for(cell, entries)] == []


@pytest.mark.parametrize(
    "inputs",
    [
        {"NAME": "Quiche"},
        {"ARGUMENTS": "--set seed=1 -r quiche=my/fork"},
        {"ARGUMENTS": "--replace=picoquic=a,quiche=b"},
        {"ARGUMENTS": "-rquiche=b"},
    ],
)
def test_a_peers_name_on_the_users_code_excuses_nothing(tmp_path, inputs):
    assert not excuse_for(rebinding(), known(tmp_path, **inputs))


def test_one_default_peer_is_left_to_judge_each_test_in_each_role():
    excused = Counter()
    for entry in load_known_failures(resources.ROOT / ".github/peer-faults.yaml"):
        [(role, [peer])] = [
            (role, names)
            for role in ("server", "client")
            if (names := getattr(entry, role)) != ("*",)
        ]
        assert peer in ACTION["inputs"][f"{role}s"]["default"].split(",") and entry.when
        assert set(entry.test) <= set(load_tests())
        excused.update((role, test) for test in entry.test)
    assert max(excused.values()) == 1


def test_the_users_list_is_kept_whole_or_its_mistake_is_located(tmp_path):
    file = tmp_path / "my list.yaml"
    text = "format: 1\nfailures:\n  - {test: '*', settings: {gso: on}, when: '\\d', reason: ü 😀}"
    file.write_text(text)
    assert known(tmp_path, KNOWN_FAILURES=str(file))[:1] == load_known_failures(file)
    file.write_text(text.replace("reason", "raison"))
    done = prepare(tmp_path, KNOWN_FAILURES=str(file))
    assert done.returncode == 2 and "my list.yaml:3: failures.0.raison: unknown key" in done.stderr
