"""Gets the Debian image that everything else derives from."""

import tempfile

from quicrig.basics.errors import HostError
from quicrig.basics.progress import Progress
from quicrig.hosts import host
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import CommandMissing

PUBLISHED_IMAGE = "debian:trixie-slim"
BOOTSTRAPPED_IMAGE = "quicrig/debian:trixie"
BOOTSTRAP_TIMEOUT_S = 1800
_BOOTSTRAP = (
    *("mmdebstrap", "--quiet", "--variant=minbase"),
    # As in Debian's own image: a layer needs no syncing, and apt no translations.
    *("--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Languages "none"'),
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("man", "info", "locale")),
    # mmdebstrap copies these two from the host.
    '--customize-hook=rm -f "$1/etc/resolv.conf" "$1/etc/hostname"',
    *("trixie", "-"),
)


def obtain_debian(docker: Docker, progress: Progress) -> str:
    """Pulls it where a registry answers, and otherwise bootstraps it from Debian's packages."""
    if docker.image(PUBLISHED_IMAGE) or not (refusal := docker.pull(PUBLISHED_IMAGE)):
        return PUBLISHED_IMAGE
    progress.say(
        f"{PUBLISHED_IMAGE} cannot be pulled, so it is bootstrapped from Debian's packages"
    )
    with tempfile.TemporaryFile() as errors:
        try:
            bootstrap = docker.host.start(_BOOTSTRAP, stderr=errors)
        except CommandMissing:
            raise HostError(
                f"{PUBLISHED_IMAGE} cannot be pulled ({refusal}), and mmdebstrap, which builds it "
                "from packages, is missing. Install mmdebstrap and debian-archive-keyring."
            ) from None
        try:
            assert bootstrap.stdout is not None
            done = docker.attempt(
                "import",
                "-",
                BOOTSTRAPPED_IMAGE,
                stdin=bootstrap.stdout,
                timeout_s=BOOTSTRAP_TIMEOUT_S,
            )
            if done.status != 0 or bootstrap.wait() != 0:
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip()[-1000:] or done.complaint
                raise HostError(f"bootstrapping Debian failed: {said}")
        finally:
            host.end(bootstrap)
    return BOOTSTRAPPED_IMAGE
