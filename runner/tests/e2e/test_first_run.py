"""Runs the very commands of docs/first-run.md in a new checkout, and compares their output."""

import re
import shutil
import subprocess

from quicrig.basics.resources import ROOT

_PARTING = "=== the next command ==="


def transcript():
    """Each command, with the lines that the page shows below it."""
    page = (ROOT / "docs/first-run.md").read_text()
    text = "".join(re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    return [step.splitlines() for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]


def lasting(line):
    """Without what differs between machines and between runs."""
    line = re.sub(r"(?<=Docker Engine ).*|(?<=file://).*(?=/site/)|(?<=frames )[\d-]+", "*", line)
    line = re.sub(r"(?<=Mbit/s) \(.*\)", "", line)
    return " ".join(re.sub(r"[\d,]+(?= bytes| Mbit/s)|(?<=100:)\d{5}", "*", line).split())


def pattern_of(shown):
    lines = (r"(.*\n)*?" if line == "..." else re.escape(lasting(line)) + "\n" for line in shown)
    return "".join(lines)


def test_each_command_prints_what_the_page_shows(tmp_path, image):
    for name in ("quiche", "picoquic", "sim", "tools"):
        image(name)
    listed = subprocess.run(["git", "ls-files"], cwd=ROOT, capture_output=True, text=True)
    for name in listed.stdout.splitlines():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    steps = transcript()
    # The parting keeps the status for a command that asks for it.
    parting = f"status=$?; echo {_PARTING}; (exit $status)"
    script = "".join(f"{command}\n{parting}\n" for command, *_ in steps)
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{script}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=1500,
    )
    outputs = done.stdout.split(f"{_PARTING}\n")[:-1]
    assert len(steps) > 10
    for (command, *shown), output in zip(steps, outputs, strict=True):
        printed = "".join(f"{lasting(line)}\n" for line in output.splitlines())
        assert re.fullmatch(pattern_of(shown), printed), f"$ {command}\n{output}"
    assert (tmp_path / "site/index.html").is_file()
