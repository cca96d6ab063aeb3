"""Runs actionlint on the workflows, on the action's steps, and on the manual's example.

actionlint reads only workflows, so the action's steps are put into one.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

tools = Path(sys.argv[1]).resolve()
action = yaml.safe_load(Path("action.yml").read_text())
steps_as_workflow = {
    "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}},
    "jobs": {"action": {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"]}},
}
[example] = re.findall(r"```yaml\n(name:.*?)```", Path("docs/ci.md").read_text(), re.DOTALL)

with tempfile.TemporaryDirectory() as project:
    workflows = shutil.copytree(".github/workflows", Path(project, ".github/workflows"))
    # With these two, actionlint checks the example's inputs against the action's.
    Path(project, ".git").mkdir()
    shutil.copy("action.yml", project)
    (workflows / "steps-of-action.yml").write_text(yaml.safe_dump(steps_as_workflow))
    (workflows / "example-in-docs.yml").write_text(re.sub(r"OWNER/quicrig@\w+", "./", example))
    command = [tools / "actionlint", f"-shellcheck={tools / 'shellcheck'}", "-pyflakes="]
    status = subprocess.run(command, cwd=project).returncode
sys.exit(status or subprocess.run([tools / "shellcheck", ".github/install"]).returncode)
