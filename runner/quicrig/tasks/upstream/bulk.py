"""`bulkgoodput` as a measurement of upstream's, judged by our own check."""

import dataclasses
import json
import logging
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quicrig.basics.errors import UsageError
from quicrig.evidence import ROLES, Content, Endpoint, Evidence, LinkCounters, Role
from quicrig.lanes.collect import read_report
from quicrig.planning.catalog import load_tests
from quicrig.planning.cell import Cell
from quicrig.planning.plan import cells_for
from quicrig.planning.profiles import load_profile
from quicrig.planning.settings import SETTINGS, combinations, name_of, read_choices
from quicrig.results.model import Outcome, Record
from quicrig.running.execute import SAMPLING_PERIOD_S
from quicrig.running.judge import judge_evidence
from quicrig.stacks.entries import Stack
from quicrig.testcase import Verdict

LINK = "a kernel router in place of ns-3"
_DESCRIPTION = f"Goodput of one large download across {LINK}, with no limit on its rate."
_OWN_SETTINGS = ("size", "repetitions", "timeout", "max_memory", "max_processes")
# Only a holder can count these.
_UNSEEN: Any = {role: {"counters": {"kernel_datagrams"}} for role in ROLES}

# Calls a function of the agent's in the tools image, with these folders mounted.
CallAgent = Callable[[str, Mapping[str, Path | str], Mapping[str, int]], Any]


class _RouterLog(Record):
    readings: tuple[tuple[float, int], ...]


class Bulk:
    def __init__(self, settings: Sequence[str], www: Path, call_agent: CallAgent) -> None:
        """`www` is an empty folder, in which the file stays for the whole run."""
        self._choices = read_choices(settings, ())
        [self._settings] = combinations(self._choices)
        for key in self._settings:
            name = name_of(key)
            if name == "mtu" or not (name in _OWN_SETTINGS or SETTINGS[name].roles):
                raise UsageError(f"the setting {name} has no meaning under upstream. Leave it out.")
        self._test = load_tests()["bulkgoodput"]
        self._repetitions = int(self._settings.get("repetitions", self._test.repetitions or 0))
        if self._repetitions < 2:
            raise UsageError("upstream needs repetitions=2 or more, for its standard deviation.")
        self._www, self._call_agent = www, call_agent
        self._files: dict[str, Content] = {}
        self.cell: Cell

    def choose(self, server: Stack, client: Stack) -> Cell:
        """Upstream does not tell a test which pair it is for."""
        [self.cell] = cells_for(
            [(server, client)], [self._test], self._choices, load_profile("local")
        )
        # Upstream serves whole files, from a disk.
        settings = {key: value for key, value in self.cell.settings.items() if key != "file_size"}
        self.cell = dataclasses.replace(self.cell, settings=settings)
        return self.cell

    def _file_name(self) -> str:
        if not self._files:
            name, [size] = secrets.token_hex(8), self.cell.file_sizes
            if size * (1 + (self.cell.sink == "file")) > shutil.disk_usage(self._www).free:
                raise UsageError(
                    f"{self._www.parent} has too little room. Lower the setting `size`."
                )
            digests = self._call_agent("make_files", {"/www": self._www}, {name: size})
            self._files = {name: Content(size, digests[name])}
        return next(iter(self._files))

    def _judge(self, logs: Mapping[Role, Path], router: Path, downloads: str) -> Verdict:
        cell = self.cell
        try:
            readings = _RouterLog.model_validate_json(
                (router / "router.json").read_bytes()
            ).readings
        except (OSError, ValidationError):
            return Verdict(Outcome.ERROR, "the router left no readings")
        sizes = {name: content.size for name, content in self._files.items()}
        mounts = {"/downloads": downloads}
        found = self._call_agent("digest_downloads", mounts, sizes) if cell.sink == "file" else {}
        endpoints = {}
        for role in ROLES:
            is_tuned = cell.stack(role).is_tuned
            report, problem = read_report(logs[role]) if is_tuned else (None, "")
            # No transfer can have outlasted the router's readings.
            endpoints[role] = Endpoint(is_tuned, readings[-1][0], report, problem)
        evidence = Evidence(
            self._files,
            {name: Content(*content) if content else None for name, content in found.items()},
            server=endpoints["server"],
            client=endpoints["client"],
            link_counters=LinkCounters(SAMPLING_PERIOD_S[cell.client.is_tuned], readings),
            settings={**cell.settings, "sink": cell.sink},
        )
        return judge_evidence(cell, evidence)

    def as_measurement(self, testcase: Any) -> type:
        """`testcase` is upstream's module of that name."""
        bulk = self

        class BulkGoodput(testcase.Measurement):  # type: ignore[misc]
            name = staticmethod(lambda: bulk._test.name)
            abbreviation = staticmethod(lambda: bulk._test.abbreviation)
            desc = staticmethod(lambda: _DESCRIPTION)
            unit = staticmethod(lambda: "Mbps")
            repetitions = staticmethod(lambda: bulk._repetitions)
            testname = staticmethod(lambda _: "transfer")
            scenario = staticmethod(lambda: "")
            timeout = staticmethod(lambda: bulk.cell.timeout_s)
            server_www_dir = staticmethod(lambda: f"{bulk._www}/")
            _mbps = 0.0

            def get_paths(self) -> list[str]:
                return [self.urlprefix() + bulk._file_name()]

            def check(self) -> Any:
                logs = {role: Path(getattr(self, f"_{role}_keylog_file")).parent for role in ROLES}
                router = Path(self._sim_log_dir.name)
                verdict = bulk._judge(logs, router, self.client_download_dir())
                if verdict.sample is None:
                    logging.info("bulkgoodput: %s: %s", verdict.outcome, verdict.reason)
                    return testcase.TestResult.FAILED
                self._mbps = verdict.sample.goodput_mbps or 0
                # Upstream keeps only the mean.
                sample = verdict.sample.model_dump(exclude=_UNSEEN, exclude_defaults=True)
                text = json.dumps({"format": 1, "link": LINK, **sample})
                (router / "sample.json").write_text(text + "\n")
                return testcase.TestResult.SUCCEEDED

            def result(self) -> float:
                return self._mbps

        return BulkGoodput
