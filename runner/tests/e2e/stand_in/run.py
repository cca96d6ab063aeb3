"""Stands in for upstream's runner where no checkout of it can be had.

It has the names that the plug-in takes hold of, and starts containers through the same variables.
It has one test, which only compares a download. `make test-upstream` tries the real one.
"""

import argparse
import filecmp
import json
import os
import subprocess
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace

Role = StrEnum("Role", ["BOTH", "SERVER", "CLIENT"])
Result = StrEnum("Result", ["SUCCEEDED", "FAILED", "UNSUPPORTED"])
MEASUREMENTS = []


class Test:
    name = staticmethod(lambda: "ipv6")
    testname = staticmethod(lambda _: "transfer")
    scenario = staticmethod(lambda: "simple-p2p --delay=15ms --bandwidth=10Mbps --queue=25")
    timeout = staticmethod(lambda: 60)
    additional_containers = staticmethod(list)
    urlprefix = staticmethod(lambda: "https://server6:443/")

    def __init__(self, logs):
        self._sim_log_dir = SimpleNamespace(name=logs / "sim")
        self._server_keylog_file = logs / "server/keys.log"
        self._client_keylog_file = logs / "client/keys.log"
        self._files = Path(tempfile.mkdtemp())

    def server_www_dir(self):
        return str(self._files)

    def client_download_dir(self):
        return str(self._files / "downloads")

    def get_paths(self):
        (self._files / "file").write_bytes(os.urandom(100_000))
        return [f"{self.urlprefix()}file"]

    def check(self):
        same, _, _ = filecmp.cmpfiles(self._files, self.client_download_dir(), ["file"], False)
        return Result.SUCCEEDED if same else Result.FAILED


class Measurement(Test):
    urlprefix = staticmethod(lambda: "https://server4:443/")


testcase = SimpleNamespace(Measurement=Measurement, TestResult=Result, docker_cleanup_dir=None)


class InteropRunner:
    _log_dir = ""

    def __init__(self, **given):
        self._options, self._log_dir = SimpleNamespace(**given), given["log_dir"]

    def run(self):
        [(client, server)] = self._options.client_server_pairs
        tests = {t.name(): self._run_test(server, client, None, t)[0] for t in self._options.tests}
        rates = {
            m.name(): self._run_measurement(server, client, m) for m in self._options.measurements
        }
        self.test_results = {server: {client: tests}}
        self.measurement_results = {server: {client: rates}}
        self._results = tests | {name: vars(measured) for name, measured in rates.items()}
        self._export_results()
        return [*tests.values()].count(Result.FAILED)

    def _check_impl_is_compliant(self, name, role):
        return True

    def _run_test(self, server, client, repetition, test):
        logs = Path(self._log_dir, f"{server}_{client}", test.name(), repetition or "")
        logs.mkdir(parents=True)
        case, images = test(logs), self._options.implementations
        variables = {
            "SERVER": images[server]["image"],
            "CLIENT": images[client]["image"],
            "SCENARIO": case.scenario(),
            "WAITFORSERVER": "server:443",
            "REQUESTS": " ".join(case.get_paths()),
            "TESTCASE": case.testname(None),
            "WWW": case.server_www_dir(),
            "DOWNLOADS": case.client_download_dir(),
        }
        command = [
            "docker",
            "compose",
            "up",
            "--abort-on-container-exit",
            "sim",
            "server",
            "client",
        ]
        subprocess.run(
            command, env=os.environ | variables, timeout=case.timeout(), stdout=sys.stderr
        )
        for name in ("sim", "server", "client"):
            subprocess.run(["docker", "cp", f"{name}:/logs", logs / name], check=True)
        result = case.check()
        testcase.docker_cleanup_dir(case.client_download_dir())
        return result, case.result() if repetition else None

    def _run_measurement(self, server, client, test):
        numbers = range(1, test.repetitions() + 1)
        results, rates = zip(
            *(self._run_test(server, client, str(n), test) for n in numbers), strict=True
        )
        is_good = set(results) == {Result.SUCCEEDED}
        return SimpleNamespace(result=Result.SUCCEEDED if is_good else Result.FAILED, rates=rates)

    def _export_results(self):
        Path(self._options.output).write_text(
            json.dumps({"log_dir": self._log_dir, **self._results})
        )


def get_quic_implementations():
    return {}


def main():
    parser = argparse.ArgumentParser()
    for letter in "scjl":
        parser.add_argument(f"-{letter}")
    given = parser.parse_args()
    return InteropRunner(
        implementations=get_quic_implementations(),
        client_server_pairs=[(given.c, given.s)],
        tests=[Test],
        measurements=MEASUREMENTS,
        output=given.j,
        log_dir=given.l,
    ).run()
