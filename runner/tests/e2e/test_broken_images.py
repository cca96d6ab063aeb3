"""A broken image costs its own cells and nothing else."""

import textwrap

from support import cli

AS_CLIENT = {
    "exits": ("failed", "client exited with 3; its last output: bad configuration"),
    "pretends": ("failed", ""),
    "declines": ("unsupported", "client does not support"),
    "lacks-command": ("failed", "a command is missing"),
    "lacks-command-quietly": ("failed", "no-such-program: command not found"),
    "eats-memory": ("failed", "client passed its limit of 700MiB of memory"),
    "forks": ("failed", "client passed its limit of 1,024 processes"),
    "fills-logs": ("passed", ""),
    "hangs": ("failed", "did not finish within 12 s"),
    "floods-console": ("passed", ""),
    "floods-logs": ("passed", ""),
    "leaves-odd-files": ("failed", ""),
    "missing": ("error", "is missing and cannot be pulled"),
    "unstartable": ("failed", "image cannot start"),
    "quiche": ("passed", ""),
}
AS_SERVER = {
    "exits": ("failed", "server exited with 3"),
    "pretends": ("failed", "exited before it was ready"),
    "declines": ("unsupported", "server does not support"),
    "eats-memory": ("failed", "server passed its limit of 128MiB of memory"),
    "forks": ("failed", "server passed its limit of 64 processes"),
    "hangs": ("failed", "did not answer"),
    "quiche": ("passed", ""),
}


def assert_outcomes(finished, role, expected):
    for name, (outcome, reason) in expected.items():
        cell = finished.cell(**{role: name})
        assert cell["outcome"] == outcome and reason in cell["reason"], cell
        assert bool(cell["reason"]) == (outcome != "passed")
        if name != "missing":
            assert (finished.directory / cell["attempts"][0]["logs"] / "output.txt").is_file()
    assert cli.leftovers(finished.directory) == []


def test_broken_clients(implementations, tmp_path):
    line = f"-s picoquic -c {','.join(AS_CLIENT)} -t handshake --set timeout=12 --jobs 1"
    finished = cli.run(tmp_path / "run", line, implementations, "--set=max_memory=700MiB")
    assert_outcomes(finished, "client", AS_CLIENT)
    assert finished.status == 3

    def logs(client):
        return finished.directory / f"picoquic_{client}/handshake"

    assert (logs("floods-console") / "output.txt").stat().st_size < 1.1 * (1 << 20)
    assert (
        len([file for file in (logs("floods-logs") / "client").rglob("*") if file.is_file()])
        <= 1000
    )
    assert "reached its cap" in finished.cell(client="floods-logs")["warnings"][-1]
    assert list((logs("leaves-odd-files") / "client").iterdir()) == []
    assert "TRAFFIC_SECRET" in (logs("fills-logs") / "client/keys.log").read_text()
    assert 250 << 20 < (logs("fills-logs") / "client/debug.log").stat().st_size <= 256 << 20
    assert "of 600 MiB in /logs, 256 MiB are kept" in str(finished.cell(client="fills-logs"))


def test_broken_servers(implementations, tmp_path):
    line = f"-s {','.join(AS_SERVER)} -c picoquic -t handshake --set timeout=10"
    limits = ("--set=max_memory=128MiB", "--set=max_processes=64")
    finished = cli.run(tmp_path / "run", line, implementations, *limits)
    assert_outcomes(finished, "server", AS_SERVER)
    assert finished.status == 1


def test_a_client_that_is_refused_a_version_must_give_up_in_good_order(implementations, tmp_path):
    expected = {
        "crashes-at-last": ("failed", "after a crash (SIGSEGV)"),
        "hangs-at-last": ("failed", "did not finish within 4 s"),
        "stock": ("passed", ""),
    }
    line = f"-s quiche -c {','.join(expected)} -t versionnegotiation --set timeout=4"
    assert_outcomes(cli.run(tmp_path / "run", line, implementations), "client", expected)


OWN_TESTS = """
    from pathlib import Path
    from quicrig.checks import require_files
    from quicrig.testcase import Failed, TestCase, Verdict

    def fine(evidence):
        require_files(evidence)
        return Verdict()

    def fails_once(evidence):
        mark = Path(__file__).with_name("tried")
        if not mark.exists():
            mark.touch()
            raise Failed("first try")
        return Verdict()

    def case(name, check, **more):
        named = {"name": name, "abbreviation": name, "description": ""}
        return TestCase(**named, check=check, files=(10,), **more)

    TESTS = [
        case("fine", fine),
        case("crashes", lambda evidence: 1 / 0),
        case("wobbles", fails_once),
    ]
"""


def test_a_users_tests_with_a_crashing_check_and_a_flaky_one(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/mine.py").write_text(textwrap.dedent(OWN_TESTS))
    line = "-s quiche -c quiche -t crashes,wobbles,fine --retries 1 --jobs 1 --testcases"
    finished = cli.run(tmp_path / "run", line, tmp_path / "own")
    assert finished.cell(test="fine")["outcome"] == "passed"
    assert (
        "the check crashed at mine.py" in finished.cell(test="crashes", outcome="error")["reason"]
    )
    flaky = finished.cell(test="wobbles", outcome="passed", flaky=True)
    assert [attempt["outcome"] for attempt in flaky["attempts"]] == ["failed", "passed"]
    assert all((finished.directory / a["logs"] / "output.txt").is_file() for a in flaky["attempts"])
