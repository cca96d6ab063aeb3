"""The keys of `--set` and `--sweep`, and which tests and endpoints each one concerns."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from quicrig.basics.errors import UsageError, did_you_mean, unknown
from quicrig.basics.typed_files import Mistake, split_list
from quicrig.basics.units import as_switch, format_size, parse_seconds, parse_size, split_unit
from quicrig.evidence import ROLES, Role
from quicrig.planning import link_units
from quicrig.planning.profiles import Dpdk
from quicrig.testcase import GiB, MiB, TestCase

# Keys as the user gave them, with any role prefix, and values in their standard spelling.
Settings = Mapping[str, str]
# The values that each key takes in turn.
Choices = Mapping[str, Sequence[str]]

_T = TypeVar("_T")

MAX_COMBINATIONS = 10_000
MAX_CONNECTIONS = 20_000
# Its timeout is then 16 days, and the kernel waits for 24 at most.
_MAX_TRANSFER_BYTES = 16 << 40
# Beside a value with a unit, a smaller number than this is unlikely to mean bytes.
_LEAST_PLAUSIBLE_BYTES = 1000


def _one_of(*words: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.casefold() not in words:
            raise ValueError(f"no such value. {did_you_mean(text, words).rstrip('.')}")
        return text.casefold()

    return read


def _switch(*others: str) -> Callable[[str], str]:
    words = _one_of(*others, "on", "off")
    return lambda text: words({True: "on", False: "off", None: text}[as_switch(text)])


def _whole_number(lowest: int, highest: int) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not (re.fullmatch(r"[0-9]{1,20}", text) and lowest <= int(text) <= highest):
            raise ValueError(f"expected a whole number from {lowest} to {highest}")
        return str(int(text))

    return read


def _seconds(text: str) -> str:
    return f"{parse_seconds(text):g}"


def _size(text: str) -> str:
    return format_size(parse_size(text))


def _transfer_size(text: str) -> str:
    if parse_size(text) > _MAX_TRANSFER_BYTES:
        raise ValueError(f"expected {format_size(_MAX_TRANSFER_BYTES)} at most")
    return _size(text)


def _duration(text: str) -> str:
    if not 0.1 <= parse_seconds(text) <= 3600:
        raise ValueError("expected a time from 0.1 seconds to an hour")
    return _seconds(text)


def _message_size(text: str) -> str:
    if text.casefold() in ("0", "0b"):
        return "0"
    if parse_size(text) > GiB:
        raise ValueError("expected 1GiB at most. bulkgoodput and bulkupload take any `size`")
    return _size(text)


def _file_size(text: str) -> str:
    if parse_size(text) < MiB:
        raise ValueError("expected a size of 1MiB or more")
    return _size(text)


def _memory(text: str) -> str:
    if not 16 * MiB <= parse_size(text) < 1 << 62:
        raise ValueError("expected a size of 16MiB or more, such as 8GiB")
    return _size(text)


def _percentage(text: str) -> str:
    percent, unit = split_unit(text) or (0, "")
    if not (unit == "%" and 0 < percent < 100):
        raise ValueError("expected a percentage above 0 and below 100, such as 2%")
    return f"{float(percent):g}%"


def _core(text: str) -> str:
    try:
        return "any" if text.casefold() == "any" else _whole_number(0, 8191)(text)
    except ValueError:
        raise ValueError("expected a CPU's number, or `any`") from None


def _dpdk_parameter(name: str) -> Callable[[str], str]:
    """It has the bounds that it has in a profile."""

    def read(text: str) -> str:
        schema = Dpdk.model_json_schema()["properties"][name]
        return _whole_number(schema["minimum"], schema["maximum"])(text)

    return read


def _on_direct_link(test: TestCase) -> bool:
    return test.scenario is None


def _downloads(test: TestCase) -> bool:
    return _on_direct_link(test) and not test.perf


def _may_use_http(test: TestCase) -> bool:
    return _on_direct_link(test) and not (test.perf and test.perf.workload == "upload")


@dataclass(frozen=True)
class Setting:
    read: Callable[[str], str]
    concerns: Callable[[TestCase], bool] = lambda _: True
    # The endpoints that are told of it. With none, it is the runner's own.
    roles: tuple[Role, ...] = ()
    # The one datapath on which it means something, if it is not every one.
    datapath: str | None = None
    is_size: bool = False


def _of_workload(name: str, read: Callable[[str], str]) -> Setting:
    def concerns(test: TestCase) -> bool:
        return test.perf is not None and name in test.perf.settings

    return Setting(read, concerns, ("client",), is_size=read is _message_size)


_SWITCH = _switch("auto")
_ON_OR_OFF = _switch()
# A tuned image takes them all if it has the ability `perf`.
OF_WORKLOADS: Mapping[str, Callable[[str], str]] = {
    "connections": _whole_number(1, MAX_CONNECTIONS),
    "streams": _whole_number(1, 1000),
    "request": _message_size,
    "response": _message_size,
    "duration": _duration,
    "load": _whole_number(1, 10_000_000),
    "resume": _ON_OR_OFF,
}
# Any of them makes a direct link a shaped one.
OF_SHAPE: Mapping[str, Callable[[str], str]] = {
    "delay": link_units.read_delay,
    "bandwidth": link_units.read_bandwidth,
    "queue": link_units.read_queue,
    "loss": link_units.read_loss,
    "aqm": _one_of("taildrop", "codel", "ecn"),
    "competitor": _one_of("none", "cubic", "bbr", "reno"),
}
_FOR_BOTH_ALIKE = ("http", "version", "mtu", *OF_WORKLOADS)

SETTINGS: Mapping[str, Setting] = {
    "size": Setting(_transfer_size, lambda test: _on_direct_link(test) and len(test.files) == 1),
    "file_size": Setting(_file_size, lambda test: test.is_bulk and _downloads(test)),
    **{name: _of_workload(name, read) for name, read in OF_WORKLOADS.items()},
    **{name: Setting(read, _on_direct_link) for name, read in OF_SHAPE.items()},
    "repetitions": Setting(_whole_number(1, 10_000), lambda test: test.is_measurement),
    "warmup": Setting(_whole_number(0, 100), _on_direct_link),
    "precision": Setting(_percentage, _on_direct_link),
    "max_repetitions": Setting(_whole_number(1, 10_000), lambda test: test.is_measurement),
    "retakes": Setting(_whole_number(0, 10_000), _on_direct_link),
    "min_effect": Setting(_percentage, lambda test: test.is_measurement),
    "core": Setting(_core, _on_direct_link),
    "timeout": Setting(_seconds),
    "max_memory": Setting(_memory),
    "max_processes": Setting(_whole_number(16, 1 << 22)),
    "seed": Setting(_whole_number(0, 2**32 - 1), lambda test: not _on_direct_link(test)),
    "sink": Setting(_one_of("hash", "file", "none"), _downloads, ("client",)),
    "http": Setting(_one_of("0.9", "3"), _may_use_http, ROLES),
    "version": Setting(_one_of("1", "vreverso"), _on_direct_link, ROLES),
    "mtu": Setting(_whole_number(1280, 9000), _on_direct_link, ROLES),
    "cipher": Setting(_one_of("aes128", "aes256", "chacha20"), _on_direct_link, ROLES),
    "aes": Setting(_ON_OR_OFF, _on_direct_link, ROLES),
    "cc": Setting(_one_of("cubic", "reno", "bbr"), roles=ROLES),
    "pacer": Setting(_ON_OR_OFF, roles=ROLES),
    "window": Setting(_size, roles=ROLES, is_size=True),
    "ecn": Setting(_SWITCH, roles=ROLES),
    "gso": Setting(_SWITCH, roles=ROLES, datapath="udp"),
    "gro": Setting(_SWITCH, roles=ROLES, datapath="udp"),
    "batch": Setting(_SWITCH, roles=ROLES, datapath="udp"),
    "rcvbuf": Setting(_size, roles=ROLES, datapath="udp", is_size=True),
    "sndbuf": Setting(_size, roles=ROLES, datapath="udp", is_size=True),
    "msg_zerocopy": Setting(_ON_OR_OFF, roles=ROLES, datapath="udp"),
    "txtime": Setting(_ON_OR_OFF, roles=ROLES, datapath="udp"),
    "busy_poll": Setting(_ON_OR_OFF, _on_direct_link, ROLES, "udp"),
    "zerocopy": Setting(_SWITCH, roles=ROLES, datapath="xdp"),
    "hugepages": Setting(_SWITCH, roles=ROLES, datapath="dpdk"),
    **{
        f"dpdk_{name}": Setting(_dpdk_parameter(name), _on_direct_link, ROLES, "dpdk")
        for name in ("burst", "mbufs", "mbuf_cache", "descriptors", "tx_ring")
    },
}


def name_of(key: str) -> str:
    return key.rpartition(".")[2]


def read_choices(fixed: Sequence[str], swept: Sequence[str]) -> Choices:
    """Takes the items of `--set` and of `--sweep`."""
    choices: dict[str, list[str]] = {}
    for flag, items in (("--set", fixed), ("--sweep", swept)):
        for item in items:
            key, values = _read_item(flag, item)
            if choices.setdefault(key, values) != values:
                raise UsageError(f"the setting {key!r} is given twice. Keep one of them.")
    if (count := math.prod(map(len, choices.values()))) > MAX_COMBINATIONS:
        raise UsageError(
            f"the sweeps make {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}. "
            "Sweep fewer settings in one run."
        )
    return choices


def combinations(choices: Choices) -> list[Settings]:
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def _read_item(flag: str, item: str) -> tuple[str, list[str]]:
    key, equals, text = (part.strip() for part in item.partition("="))
    if not equals:
        example = "gso=on,off" if flag == "--sweep" else "size=256MiB"
        raise UsageError(f"{flag} takes KEY=VALUE, such as `{flag} {example}`, not {item!r}.")
    try:
        return read_setting(key, split_list(text) if flag == "--sweep" else [text])
    except ValueError as error:
        raise UsageError(f"{flag} {key}: {str(error).rstrip('.')}.") from None


def read_setting(key: str, texts: Sequence[str]) -> tuple[str, list[str]]:
    """The key and its values in their standard spelling, wherever they were typed."""
    prefix, _, name = (key := key.casefold()).rpartition(".")
    if name not in SETTINGS:
        raise ValueError(unknown("setting", name, SETTINGS))
    if prefix not in ROLES and key != name:
        raise ValueError(unknown("role", prefix, ROLES))
    is_per_role = name == "core" or (prefix in SETTINGS[name].roles and name not in _FOR_BOTH_ALIKE)
    if prefix and not is_per_role:
        raise ValueError(f"{name!r} cannot be set for the {prefix} alone. Leave out `{prefix}.`")
    if not texts:
        raise ValueError("it has no value")
    read, values = SETTINGS[name].read, {}
    for text in dict.fromkeys(map(str.strip, texts)):
        try:
            values[text] = read(text)
        except ValueError as error:
            advice = ". A setting takes one value, and a sweep several" * ("," in text)
            raise ValueError(f"{text!r}: {error}{advice}") from None
    _require_own_units(values)
    return key, list(dict.fromkeys(values.values()))


def read_section(given: Choices, *section: str) -> Choices:
    """For a validator. `section` leads from the value that it checks to the settings."""
    choices: dict[str, list[str]] = {}
    for key, texts in given.items():
        try:
            choices.update([read_setting(key, texts)])
        except ValueError as error:
            raise Mistake([*section, key], str(error)) from None
    return choices


def _require_own_units(texts: Iterable[str]) -> None:
    """In `1,2,4MiB` the unit may be meant for all three, and `1,5GiB` may be one and a half."""
    quantities = {text: found for text in texts if (found := split_unit(text))}
    # A bare number is bytes or seconds, so beside those units it can mean nothing else.
    scaled = [number for number, unit in quantities.values() if unit not in ("", "b", "s", "sec")]
    least = max(Fraction(_LEAST_PLAUSIBLE_BYTES), 4 * max(scaled) + 1) if scaled else 0
    for text, (number, unit) in quantities.items():
        if not unit and number < least:
            raise ValueError(
                f"{text} is ambiguous beside a value with a unit. Give each value its own unit, "
                "as in 512B,2MiB or 30s,2min, and write a fraction as 1.5"
            )


def for_test(settings: Mapping[str, _T], test: TestCase) -> dict[str, _T]:
    # A shaped link draws random numbers too.
    further = () if OF_SHAPE.keys().isdisjoint(settings) else ("seed",)
    return {
        key: value
        for key, value in settings.items()
        if key in further or SETTINGS[name_of(key)].concerns(test)
    }


def for_role(settings: Settings, role: Role) -> dict[str, str]:
    """What is asked of one endpoint, by bare name. A prefixed key beats a bare one."""
    return {
        name: value
        for name, setting in SETTINGS.items()
        if role in setting.roles and (value := value_for(settings, role, name))
    }


def value_for(settings: Settings, role: Role, name: str) -> str | None:
    return settings.get(f"{role}.{name}", settings.get(name))


def as_told(name: str, value: str) -> str:
    """A value as an endpoint is given it, and as it must report it."""
    return str(parse_size(value)) if SETTINGS[name].is_size and value != "0" else value
