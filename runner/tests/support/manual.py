"""Takes examples from the manual, and runs its commands as they stand."""

import re
import shlex
import subprocess

from quicrig.basics import resources
from support import cli


def blocks(page, heading, language):
    text = (resources.ROOT / "docs" / page).read_text()
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL))


def follow(commands, folder, quicrig=cli.COMMAND):
    """Returns what they print, and each run that is in runs/ by then."""
    script = f'quicrig() {{ {shlex.join(map(str, quicrig))} "$@"; }}\n{commands}'
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=1500
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, {run.name: cli.recorded(run) for run in folder.glob("runs/*")}
