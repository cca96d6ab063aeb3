"""Devices, addresses and CPU lists as people write them, and each one's usual spelling."""

import re
from collections.abc import Iterable

_PCI = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([01]?[0-9a-f])\.([0-7])", re.ASCII)
_INTERFACE = re.compile(r"\w[\w.-]{0,126}", re.ASCII)
_SSH_HOST = re.compile(r"(\w[\w.-]*@)?\w[\w.:-]*", re.ASCII)
_MAX_CPU = 8191
LOCAL = "local"


def parse_port(text: str) -> str:
    """A PCI address as sysfs spells it, or else an interface's name."""
    text = text.strip()
    if match := _PCI.fullmatch(text.lower()):
        domain, bus, slot, function = (int(part, 16) for part in match.groups("0"))
        return f"{domain:04x}:{bus:02x}:{slot:02x}.{function}"
    if not _INTERFACE.fullmatch(text):
        raise ValueError(
            f"{text!r} is neither a PCI address, such as 0000:3b:00.0, nor an interface's name"
        )
    return text


def parse_mac(text: str) -> str:
    groups = re.split(r"[:-]", text.strip().lower())
    is_in_bytes = len(groups) == 6 and all(0 < len(group) <= 2 for group in groups)
    digits = "".join(g.zfill(2) for g in groups) if is_in_bytes else ":".join(groups)
    digits = digits.replace(".", "")
    if not re.fullmatch(r"[0-9a-f]{12}", digits):
        raise ValueError(f"{text!r} is not a MAC address such as 02:00:00:00:00:01")
    octets = bytes.fromhex(digits)
    if octets[0] & 1 or not any(octets):
        raise ValueError(f"{text} cannot be an interface's address. Begin it with 02")
    return octets.hex(":")


def parse_host(text: str) -> str:
    text = text.strip()
    if text.casefold() == LOCAL:
        return LOCAL
    if not _SSH_HOST.fullmatch(text) or text.count(":") == 1:
        raise ValueError(
            f"{text!r} is not `local`, HOST or USER@HOST. A port or any other option belongs "
            "in ~/.ssh/config"
        )
    return text


def parse_cpus(text: str) -> tuple[int, ...]:
    """The kernel's notation, such as `0-3,8`."""
    cpus: list[int] = []
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"(\d{1,4})(?: *- *(\d{1,4}))?", part, re.ASCII)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last <= _MAX_CPU:
            raise ValueError(f"{part!r} is not a CPU's number, or a range such as 2-5")
        cpus += range(first, last + 1)
        if len(cpus) > _MAX_CPU + 1:
            raise ValueError(f"it names more than the limit of {_MAX_CPU + 1:,} CPUs")
    return tuple(dict.fromkeys(cpus))


def format_cpus(cpus: Iterable[int]) -> str:
    """Exactly as the kernel prints them."""
    runs: list[list[int]] = []
    for cpu in sorted(set(cpus)):
        if runs and runs[-1][-1] == cpu - 1:
            runs[-1].append(cpu)
        else:
            runs.append([cpu])
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
