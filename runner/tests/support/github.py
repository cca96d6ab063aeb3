"""Runs the shell steps of an action or a workflow as a runner of GitHub's would."""

import os
import re
import shutil
import subprocess
from fnmatch import fnmatch
from pathlib import Path

import yaml

from quicrig.basics import resources

ACTION = yaml.safe_load((resources.ROOT / "action.yml").read_text())
WORKFLOW = yaml.safe_load((resources.ROOT / ".github/workflows/matrix.yml").read_text())
# What `shell: bash` stands for.
BASH = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")


def with_defaults(declared, given):
    assert given.keys() <= declared.keys()
    return {f"inputs.{name}": given.get(name, d.get("default")) for name, d in declared.items()}


def expanded(values, context):
    def expand(value):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: str(context[match[1]]), str(value))

    return {name: expand(value) for name, value in values.items()}


class Runner:
    """All its jobs share one installation, since each would take the same half minute."""

    def __init__(self, home: Path, python_folder: Path, *, installs=True):
        self.venv = home / "quicrig/venv"
        self.artifacts, self.summary = home / "artifacts", home / "summary.md"
        self._paths, self._outputs = home / "paths", home / "outputs"
        self._paths.touch()
        self._environment = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "PATH": f"{python_folder}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(home),
            "GITHUB_ACTION_PATH": str(resources.ROOT),
            "GITHUB_OUTPUT": str(self._outputs),
            "GITHUB_PATH": str(self._paths),
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }
        self.origin = home / "origin.git"
        self._succeed(f"git init --quiet --bare '{self.origin}'", home)
        if installs:
            self._succeed(ACTION["runs"]["steps"][0]["run"], home)

    def _succeed(self, script, workspace, variables=None):
        done = self.shell(script, workspace, variables)
        assert done.returncode == 0, done.stderr

    def shell(self, script, workspace, variables=None):
        path = os.pathsep.join([*self._paths.read_text().splitlines(), self._environment["PATH"]])
        environment = {**self._environment, "PATH": path, **(variables or {})}
        return subprocess.run(
            [*BASH, script],
            cwd=workspace,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )

    def action(self, workspace, inputs):
        _, step = ACTION["runs"]["steps"]
        context = with_defaults(ACTION["inputs"], inputs)
        self._outputs.write_text("")
        return self.shell(step["run"], workspace, expanded(step["env"], context))

    @property
    def outputs(self):
        """Those of the last action."""
        return dict(line.split("=", 1) for line in self._outputs.read_text().splitlines())

    def job(self, name, workspace, inputs, context=None):
        # YAML 1.1 reads the key `on` as true.
        declared = WORKFLOW[True]["workflow_dispatch"]["inputs"]
        context = with_defaults(declared, inputs) | (context or {})
        workspace.mkdir()
        for step in WORKFLOW["jobs"][name]["steps"]:
            if "uses" in step:
                self._use(step["uses"], expanded(step.get("with", {}), context), workspace)
            elif step["run"] != ".github/install":
                variables = expanded(WORKFLOW["env"] | step.get("env", {}), context)
                self._succeed(step["run"], workspace, variables)

    def _use(self, action, given, workspace):
        """Of GitHub's own actions, only the passing of files matters to our commands."""
        if "/checkout@" in action:
            self._succeed(f"git init --quiet && git remote add origin '{self.origin}'", workspace)
        elif "/upload-" in action:
            artifact = self.artifacts / given.get("name", "pages")
            shutil.rmtree(artifact, ignore_errors=True)
            shutil.copytree(workspace / given["path"], artifact)
        elif "/download-" in action:
            found = [a for a in self.artifacts.iterdir() if fnmatch(a.name, given["pattern"])]
            for artifact in found:
                # A pattern's only match gets no folder of its own.
                folder = artifact.name if len(found) > 1 else ""
                shutil.copytree(artifact, workspace / given["path"] / folder)
