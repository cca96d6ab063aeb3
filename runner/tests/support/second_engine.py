"""A Docker engine in namespaces of its own, with no route out.

Upstream makes bridges with public addresses, which must not appear on the host.
"""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.cli import docker, wait_until


@contextmanager
def second_engine(folder: Path, images, choices=None, environment=None):
    """Yields its DOCKER_HOST. It keeps its data in `folder`, and gets copies of the images.

    `choices` go into its configuration, in place of the storage driver of this machine's engine.
    The PATH of `environment` may lead to another version of it.
    """
    assert os.getuid() == 0, "only root can start a second engine"
    address, settings = f"unix://{folder}/docker.sock", folder / "daemon.json"
    configuration = {
        "hosts": [address],
        "data-root": f"{folder}/data",
        "exec-root": f"{folder}/exec",
        "pidfile": f"{folder}/pid",
        "bridge": "none",
        "containerd-namespace": "quicrig-test",
        "containerd-plugins-namespace": "quicrig-test-plugins",
        **(choices or {"storage-driver": docker("info", "--format={{.Driver}}")}),
    }
    settings.write_text(json.dumps(configuration))
    # An empty /run hides the host's containerd, and whatever is mounted vanishes with the engine.
    script = 'mount -t tmpfs run /run && ip link set lo up && exec dockerd --config-file="$0"'
    with (folder / "log").open("w") as log:
        command = ["unshare", "--net", "--mount", "sh", "-c", script, settings]
        engine = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    there = ("docker", f"--host={address}")

    def succeeds(*arguments):
        assert engine.poll() is None, (folder / "log").read_text()[-3000:]
        return subprocess.run([*there, *arguments], capture_output=True).returncode == 0

    try:
        wait_until(lambda: succeeds("version"))
        assert Path(f"/proc/{engine.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        if missing := [image for image in images if not succeeds("image", "inspect", image)]:
            with subprocess.Popen(["docker", "save", *missing], stdout=subprocess.PIPE) as saved:
                subprocess.run([*there, "load", "--quiet"], stdin=saved.stdout, check=True)
        yield address
    finally:
        engine.send_signal(signal.SIGTERM)
        engine.wait(120)
