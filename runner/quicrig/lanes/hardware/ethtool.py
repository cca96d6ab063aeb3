"""What ethtool prints, turned into the words that it takes. No I/O."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Values = dict[str, str]

# `ethtool -k` prints these under their long names.
_SHORT_NAMES = {
    "rx-checksumming": "rx",
    "tx-checksumming": "tx",
    "scatter-gather": "sg",
    "tcp-segmentation-offload": "tso",
    "generic-segmentation-offload": "gso",
    "generic-receive-offload": "gro",
    "large-receive-offload": "lro",
    "rx-vlan-offload": "rxvlan",
    "tx-vlan-offload": "txvlan",
    "ntuple-filters": "ntuple",
    "receive-hashing": "rxhash",
}


def short_name(feature: str) -> str:
    return _SHORT_NAMES.get(feature, feature)


def pairs(text: str) -> Iterator[tuple[str, str]]:
    for line in text.splitlines():
        name, _, value = line.partition(":")
        if value.strip() not in ("", "n/a"):
            yield name.strip(), value.strip()


def _switches(text: str) -> Values:
    return {short_name(name): value.split()[0] for name, value in pairs(text)}


def _sizes(text: str) -> Values:
    current = pairs(text.partition("Current hardware settings:")[2])
    wanted = {"RX": "rx", "TX": "tx", "Other": "other", "Combined": "combined"}
    return {wanted[name]: value for name, value in current if name in wanted}


def _coalescing(text: str) -> Values:
    adaptive = re.search(r"Adaptive RX: (\S+) +TX: (\S+)", text)
    modes = zip(("adaptive-rx", "adaptive-tx"), adaptive.groups() if adaptive else (), strict=False)
    numbers = re.findall(r"^([rt]x-(?:usecs|frames)):\s*(\d+)$", text, re.MULTILINE)
    return {name: value for name, value in (*modes, *numbers) if value != "n/a"}


def pause(text: str) -> str:
    """From `ethtool -a`, the directions in which flow control is in force. Empty if unknown."""
    said = dict(pairs(text))
    rx, tx = (said.get(f"{way} negotiated", said.get(way)) for way in ("RX", "TX"))
    return {("on", "off"): "rx", ("off", "on"): "tx"}.get((str(rx), str(tx)), rx or "")


@dataclass(frozen=True)
class Group:
    show: str
    change: str
    parse: Callable[[str], Values]


# In the order of setting them: an earlier group can reset a later one.
GROUPS = {
    "flags": Group("--show-priv-flags", "--set-priv-flags", _switches),
    "offloads": Group("-k", "-K", _switches),
    "channels": Group("-l", "-L", _sizes),
    "rings": Group("-g", "-G", _sizes),
    "coalescing": Group("-c", "-C", _coalescing),
}
