"""No slip of the keyboard changes what a file means without a word."""

import json
import random
import re

import pytest
import yaml

from quicrig.basics.errors import UsageError
from quicrig.planning.experiments import load_selections
from quicrig.planning.known_failures import load_known_failures
from quicrig.planning.profiles import load_profile
from quicrig.planning.settings import read_choices
from quicrig.results.model import Selection
from quicrig.stacks.stack_files import load_entries, own_entry


def in_any_order(experiment):
    parts = load_selections(experiment, Selection(), is_quick=True).items()
    return {
        name: (
            part.model_dump(exclude={"settings", "sweeps"}),
            read_choices(part.settings, part.sweeps),
        )
        for name, part in parts
    }


FORMATS = {
    "experiment": (
        in_any_order,
        {
            "format": 1,
            "title": "Offloads",
            "stacks": ["quiche", "picoquic"],
            "pairs": "same",
            "settings": {"size": "8GiB", "repetitions": 10, "server.cc": "bbr"},
            "quick": {"size": "1MiB"},
            "parts": [
                {"name": "swept", "sweeps": {"gso": ["on", "off"], "mtu": [1280, 9000]}},
                {"name": "memif", "profile": "local-memif", "collect": ["perf"]},
            ],
        },
    ),
    "known failures": (
        load_known_failures,
        {
            "format": 1,
            "failures": [
                {"test": "bulkgoodput", "settings": {"gso": "on"}, "reason": "stalls"},
                {"server": "quiche", "client": ["a", "b"], "test": "retry", "reason": "late"},
                {"test": "ecn", "when": "marks", "sometimes": True, "reason": "racy"},
            ],
        },
    ),
    "profile": (
        lambda file: load_profile(str(file)),
        {
            "format": 1,
            "mtu": 9000,
            "server": {"attachment": "vf", "port": "eth1", "cores": [2, 3], "dpdk": {"burst": 64}},
            "client": {
                "attachment": "vf",
                "port": "eth2",
                "tuning": {"offloads": {"gro": "off", "gso": "on"}},
            },
        },
    ),
    "manifest": (
        lambda file: (lambda entry: (entry.name, entry.labels))(own_entry(file)),
        {"format": 1, "name": "otter", "version": "1.0", "role": "server", "logs": "optional"},
    ),
}
_KEY = re.compile(r"[a-z_.]+(?=:\s)")


def spelt(data, draw):
    """In one of YAML's styles."""
    style = draw.choice([True, False, None])
    return yaml.safe_dump(data, default_flow_style=style, sort_keys=draw.random() < 0.5, width=999)


def without_a_space(text, key, draw):
    return text[: key.end() + 1] + text[key.end() + 1 :].removeprefix(" ")


def in_another_case(text, key, draw):
    return text[: key.start()] + draw.choice([str.upper, str.title])(key[0]) + text[key.end() :]


def repeated(text, key, draw):
    """With another value, before the key itself."""
    line_start = text.rfind("\n", 0, key.start()) + 1
    is_in_braces = "{" in text[line_start : key.start()]
    gap = ", " if is_in_braces else "\n" + " " * (key.start() - line_start)
    twin = draw.choice([str, str.upper])(key[0])
    return f"{text[: key.start()]}{twin}: 2{gap}{text[key.start() :]}"


@pytest.mark.parametrize("slip", [without_a_space, in_another_case, repeated])
@pytest.mark.parametrize("name", FORMATS)
def test_a_slip_in_yaml_changes_nothing_or_is_refused_with_its_line(tmp_path, name, slip):
    (load, data), draw, file = FORMATS[name], random.Random(7), tmp_path / "manifest.yaml"
    (tmp_path / "Dockerfile").write_text("FROM scratch\n")
    file.write_text(yaml.safe_dump(data))
    meant, messages = load(file), []
    for _ in range(40):
        text = spelt(data, draw)
        file.write_text(changed := slip(text, draw.choice([*_KEY.finditer(text)]), draw))
        try:
            assert load(file) == meant and slip is not repeated, changed
        except UsageError as error:
            messages.append(str(error))
    assert messages and all(re.match(rf"{file}:\d+: ", message) for message in messages), messages


@pytest.mark.parametrize("key", ["image", "url", "role"])
@pytest.mark.parametrize("slip", ["space", "case", "twice", "twice in another case"])
def test_a_slip_in_a_list_of_implementations_changes_nothing_or_is_refused(tmp_path, key, slip):
    text = json.dumps({"otter": {"image": "otter:1", "url": "http://a.example", "role": "client"}})
    value = '"server"'
    typed = {
        "space": f'"{key}":',
        "case": f'"{key.title()}": ',
        "twice": f'"{key}": {value}, "{key}": ',
        "twice in another case": f'"{key.upper()}": {value}, "{key}": ',
    }

    def load(content):
        (file := tmp_path / "stacks.json").write_text(content)
        return load_entries(file)["otter"]

    try:
        assert load(text.replace(f'"{key}": ', typed[slip])) == load(text) and "twice" not in slip
    except UsageError as error:
        assert key in str(error).casefold() and slip != "space"
