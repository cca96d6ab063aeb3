"""A `docker` command that changes some calls, and hands the rest to the real one."""

import os
import shutil


def wrapped_docker(folder, script):
    """Returns the environment that puts it first. In `script`, $real is the real command."""
    file = folder / "bin/docker"
    file.parent.mkdir()
    file.write_text(f'#!/bin/bash\nreal={shutil.which("docker")}\n{script}\nexec "$real" "$@"\n')
    file.chmod(0o755)
    return {"PATH": f"{file.parent}{os.pathsep}{os.environ['PATH']}"}
