"""The emulated testbed: QEMU guests with network cards, in a container that has no network."""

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
NUMBERS = {"solo": 1, "alpha": 2, "beta": 3, "numa": 4, "cloud": 5}
TUN = Path("/dev/net/tun")
DEVICES = "/sys/bus/pci/devices"
SMALL_BULK = "-t bulkgoodput --set size=4MiB --set repetitions=1 --set retakes=0 --set timeout=240"
IOMMU = "-device intel-iommu,intremap=on,caching-mode=on"


def card(guest: str, slot: int, model: str, netdev: str, bus: str = "pcie.0") -> str:
    """QEMU's options for a card in a slot of its own. `netdev` is what its cable leads to."""
    mac = f"52:54:00:00:0{NUMBERS[guest]}:0{slot}"
    return (
        f" -device pcie-root-port,id=slot{slot},chassis={slot},bus={bus},addr={slot}"
        f" -netdev {netdev},id=port{slot}"
        f" -device {model},bus=slot{slot},netdev=port{slot},mac={mac},romfile= "
    )


def igb_ports(guest: str, count: int) -> str:
    """They share hub 0."""
    return IOMMU + "".join(card(guest, n + 1, "igb", "hubport,hubid=0") for n in range(count))


class Guest:
    def __init__(self, lab: "Lab", name: str) -> None:
        self.name, self.lab = name, lab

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

    def start_cell(
        self, line: str, variable: str = "ROLE=server"
    ) -> tuple[subprocess.Popen[str], int]:
        """Starts a long transfer, and returns once an endpoint or a prover has that variable."""
        long = "-t bulkgoodput --set size=128MiB --set timeout=600"
        process, pid = self.start("quicrig", "run", *f"{long} {line}".split())
        # Any program is costly to start in a guest, so the shell itself looks for the endpoint.
        self.script(f"""
            while kill -0 {pid}; do
              for process in /proc/[0-9]*; do
                read -r comm < $process/comm && [ "$comm" = endpoint ] || continue
                grep -qz {variable} $process/environ && exit
              done 2> /dev/null || true
              sleep 2
            done
        """)
        assert process.poll() is None, process.stdout.read()
        return process, pid

    def write(self, path: str, text: str) -> str:
        self.run("tee", path, stdin=text)
        return path

    def bulk(self, line: str) -> cli.Finished:
        """Runs the installed quicrig, and brings the run's directory here."""
        name = f"run-{secrets.token_hex(3)}"
        finished = self.attempt("quicrig", "run", "-l", name, *f"{SMALL_BULK} {line}".split())
        finished.directory = self.lab.folder / name
        packed = subprocess.run(self._ssh("tar", "-c", name), capture_output=True, timeout=300)
        assert packed.returncode == 0, finished.stderr
        subprocess.run(["tar", "-xC", self.lab.folder], input=packed.stdout, check=True)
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

    def plug_in(self, netdev: str, is_plugged_in: bool) -> None:
        """Without the cable of `lan`, the guest's SSH connections fall silent and stay open."""
        order = f"set_link {netdev} {'on' if is_plugged_in else 'off'}\n"
        monitor = ("busybox", "nc", "127.0.0.1", 2300 + NUMBERS[self.name])
        cli.docker("exec", "--interactive", self.lab.container, *monitor, stdin=order)

    def _ssh(self, *command: object) -> list[str]:
        words = shlex.join(map(str, command))
        return ["ssh", "-F", str(self.lab.ssh_config), f"root@{self.name}", words]


class Lab:
    def __init__(self, container: str, folder: Path) -> None:
        self.container, self.folder = container, folder
        self.ssh_config = folder / "ssh_config"

    def script(self, text: str) -> str:
        """In the container, which stands for the network around the guests."""
        return cli.docker("exec", self.container, "bash", "-ec", text)

    @contextlib.contextmanager
    def booted(self, kernel: str = "stable", **options: str) -> Iterator[list[Guest]]:
        """Each keyword names a guest, and gives its further options for QEMU."""
        guests = [Guest(self, name) for name in options]
        try:
            for name, more in options.items():
                boot = ("bash", "/guest/boot.sh", name, NUMBERS[name], kernel, "-daemonize")
                cli.docker("exec", self.container, *boot, *more.split())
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
    # With these it routes between a guest's cards, as a cloud does.
    options += [f"--device={TUN}", "--sysctl=net.ipv4.ip_forward=1"] if TUN.exists() else []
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
