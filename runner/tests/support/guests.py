"""The emulated testbed: QEMU guests with igb cards, inside a container that has no network."""

import contextlib
import json
import os
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from quicrig.basics import resources
from support import cli

IMAGE = "quicrig-test/guest"
SOURCES = resources.ROOT / "runner/testbed/guest"
# A guest's number gives it its SSH port, its monitor and its cards' MAC addresses.
NUMBERS = {"solo": 1, "alpha": 2, "beta": 3}
DEVICES = "/sys/bus/pci/devices"
SMALL_BULK = "-t bulkgoodput --set size=4MiB --set repetitions=1 --set retakes=0 --set timeout=240"


class Guest:
    def __init__(self, lab: "Lab", name: str) -> None:
        self.name, self._lab = name, lab

    def attempt(self, *command: object, stdin: str = "") -> cli.Finished:
        done = subprocess.run(
            self._ssh(*command), input=stdin, capture_output=True, text=True, timeout=1500
        )
        assert "Traceback" not in done.stderr, done.stderr
        return cli.Finished(done.returncode, done.stdout, done.stderr)

    def run(self, *command: object, stdin: str = "") -> str:
        done = self.attempt(*command, stdin=stdin)
        assert done.status == 0, done.stdout + done.stderr
        return done.stdout

    def script(self, text: str) -> str:
        return self.run("bash", "-ec", text)

    def start(self, *command: object) -> tuple[subprocess.Popen[str], int]:
        """Also returns the command's process ID in the guest."""
        process = subprocess.Popen(
            self._ssh("sh", "-c", 'echo $$; exec "$@" 2>&1', "sh", *command),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        return process, int(process.stdout.readline())

    def write(self, path: str, text: str) -> str:
        self.run("tee", path, stdin=text)
        return path

    def bulk(self, line: str) -> cli.Finished:
        """Runs the installed quicrig, and brings the run's directory here."""
        name = f"run-{secrets.token_hex(3)}"
        finished = self.attempt("quicrig", "run", "-l", name, *f"{SMALL_BULK} {line}".split())
        finished.directory = self._lab.folder / name
        packed = subprocess.run(self._ssh("tar", "-c", name), capture_output=True, timeout=300)
        assert packed.returncode == 0, finished.stderr
        subprocess.run(["tar", "-xC", self._lab.folder], input=packed.stdout, check=True)
        return finished

    def driver_of(self, device: str) -> str:
        return Path(self.attempt("readlink", f"{DEVICES}/{device}/driver").stdout.strip()).name

    def state(self) -> set[str]:
        return set(self.run("python3", "/guest/state.py").splitlines())

    @contextlib.contextmanager
    def left_as_found(self) -> Iterator[set[str]]:
        before = self.state()
        assert len(before) > 500
        yield before
        # A link that was up needs a moment for its carrier, and IPv6 for its address.
        deadline = time.monotonic() + 30
        while (after := self.state()) != before:
            assert time.monotonic() < deadline, (sorted(before - after), sorted(after - before))

    def plug_in_lan(self, is_plugged_in: bool) -> None:
        """Without its cable, the guest's SSH connections fall silent and are not closed."""
        order = f"set_link lan {'on' if is_plugged_in else 'off'}\n"
        monitor = ("busybox", "nc", "127.0.0.1", 2300 + NUMBERS[self.name])
        cli.docker("exec", "--interactive", self._lab.container, *monitor, stdin=order)

    def _ssh(self, *command: object) -> list[str]:
        words = shlex.join(map(str, command))
        return ["ssh", "-F", str(self._lab.ssh_config), f"root@{self.name}", words]


class Lab:
    def __init__(self, container: str, folder: Path) -> None:
        self.container, self.folder = container, folder
        self.ssh_config = folder / "ssh_config"

    @contextlib.contextmanager
    def booted(self, ports: int, **options: Sequence[str]) -> Iterator[list[Guest]]:
        """Each keyword names a guest, and gives its further options for QEMU."""
        guests = [Guest(self, name) for name in options]
        try:
            for name, more in options.items():
                boot = ("bash", "/guest/boot.sh", name, NUMBERS[name], ports, "-daemonize")
                cli.docker("exec", self.container, *boot, *more)
            for guest in guests:
                cli.wait_until(lambda g=guest: g.attempt("docker", "version").status == 0, 600)
            yield guests
        finally:
            for name in options:
                stop = f"cat /state/{name}.log; kill $(cat /state/{name}.pid)"
                print(cli.docker("exec", self.container, "sh", "-c", stop))


@contextlib.contextmanager
def open_lab(base_image: str, images: Sequence[str], folder: Path) -> Iterator[Lab]:
    """Its guests have quicrig installed, and `images` in their Docker engines."""
    cli.docker(
        "build", "--network=host", f"--tag={IMAGE}", f"--build-arg=BASE_IMAGE={base_image}", SOURCES
    )
    lab = Lab(f"quicrig-test-lab-{secrets.token_hex(3)}", folder)
    # The capabilities are for the engine that unpacks the images.
    options = ["--rm", "--interactive", "--init", "--network=none", "--volume=/state"]
    options += ["--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--security-opt=apparmor=unconfined"]
    # A container does not inherit its caller's niceness, so it is told to give way.
    options += ["--cpu-shares=400"] if os.nice(0) > 0 else []
    # It lasts as long as its input, so it goes even if the tests are killed.
    command = ["docker", "run", f"--name={lab.container}", *options, IMAGE, "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout.readline(), "the lab's container did not start"
        _write_ssh_files(lab, folder)
        _install_product(lab, folder)
        for name in ("keys", "product"):
            cli.docker("cp", folder / name, f"{lab.container}:/state/")
        with subprocess.Popen(["docker", "save", *images], stdout=subprocess.PIPE) as saved:
            make = ["docker", "exec", "--interactive", lab.container, "bash", "/guest/disk.sh"]
            subprocess.run(make, stdin=saved.stdout, check=True, timeout=1500)
        yield lab


def _write_ssh_files(lab: Lab, folder: Path) -> None:
    (keys := folder / "keys").mkdir()
    for name in ("user", "host"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
        )
    (keys / "known").write_text(f"{','.join(NUMBERS)} {(keys / 'host.pub').read_text()}")
    tunnel = f"docker exec --interactive {lab.container} busybox nc 127.0.0.1"
    hosts = [f"Host {name}\n  ProxyCommand {tunnel} {2200 + n}\n" for name, n in NUMBERS.items()]
    lab.ssh_config.write_text(
        "".join(hosts)
        # The same guest under a name whose key is not known.
        + f"Host stranger\n  ProxyCommand {tunnel} {2200 + NUMBERS['alpha']}\n"
        + f"Host *\n  User lab\n  IdentityFile {keys}/user\n  IdentitiesOnly yes\n"
        + f"  UserKnownHostsFile {keys}/known\n  BatchMode yes\n  ConnectTimeout 30\n"
        + "  KexAlgorithms curve25519-sha256\n  Ciphers chacha20-poly1305@openssh.com\n"
    )


def _install_product(lab: Lab, folder: Path) -> None:
    """Installs quicrig's wheel and its pinned dependencies for the guests' Python."""
    ask = "import json, sys; print(json.dumps(sys.version_info[:2]))"
    version = json.loads(cli.docker("exec", lab.container, "python3", "-c", ask))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, resources.ROOT]
    subprocess.run([*pip, *build], check=True)
    install = [*pip, "install", "--no-deps", "--no-compile", "--only-binary=:all:", "--upgrade"]
    install += [f"--python-version={version[0]}.{version[1]}", f"--target={folder / 'product'}"]
    pinned = ["--require-hashes", "--requirement", resources.ROOT / "requirements.txt"]
    for what in (pinned, folder.glob("quicrig-*.whl")):
        subprocess.run([*install, *what], check=True)
