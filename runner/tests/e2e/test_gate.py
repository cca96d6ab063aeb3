"""The paired gate on real transfers, and a measurement that is no goodput."""

import csv
import io

from support import cli
from support.variants import derive

PAIR = "-s quiche -c quiche -t handshake,bulkgoodput --set size=32MiB --set max_repetitions=20"

LATENCY = """
from quicrig.results import Metric, Sample
from quicrig.testcase import TestCase, Verdict

def check(evidence):
    first, *_, last = evidence.left
    return Verdict(sample=Sample(metrics={"fetch_ms": 1000 * (last.unix_s - first.unix_s)}))

FETCH = Metric(name="fetch_ms", label="Fetching", unit="ms", higher_is_better=False)
TESTS = [
    TestCase(
        name="fetch", abbreviation="F", description="", check=check, files=(1024,),
        repetitions=2, metrics=(FETCH,),
    )
]
"""


def test_an_image_that_has_lost_its_offloads_is_caught_against_its_baseline(image, tmp_path):
    variables = cli.docker(
        "inspect", "--format={{range .Config.Env}}{{.}} {{end}}", image("quiche")
    )
    slower = {"Env": [*variables.split(), "QUICRIG_GSO=off"]}
    derive(image("quiche"), {"quicrig-test/slower:latest": slower}, tmp_path)
    line = f"{PAIR} -r quiche=quicrig-test/slower --baseline quiche={image('quiche')}"
    finished = cli.run(tmp_path / "run", line)
    finished.assert_passed(4)
    new, old = (
        finished.cell(server=name, test="bulkgoodput") for name in ("quiche", "quiche-base")
    )
    assert 8 <= len(new["attempts"]) == len(old["attempts"]) <= 21
    compared = cli.quicrig("compare", tmp_path / "run")
    assert compared.status == 1 and "1 regression in 2 cells" in compared.stdout
    assert "95% interval -" in compared.stdout
    assert (
        cli.invoke("compare", tmp_path / "run/baseline", tmp_path / "run").stdout == compared.stdout
    )
    apart = cli.recorded(tmp_path / "run/baseline")
    assert (apart["servers"], apart["cells"][-1]["samples"]) == (["quiche"], old["samples"])


def test_a_metric_of_the_users_reaches_the_tables_and_the_csv(tmp_path):
    (tmp_path / "mine.py").write_text(LATENCY)
    finished = cli.run(tmp_path / "run", "-s quiche -c quiche -t fetch --testcases", tmp_path)
    finished.assert_passed(1)
    assert "Fetching in ms" in finished.stdout and "bit/s" not in finished.stdout + finished.stderr
    rows = [*csv.DictReader(io.StringIO(cli.quicrig("export", tmp_path / "run").stdout))]
    assert [60 <= float(row["metrics.fetch_ms"]) < 5000 for row in rows] == [True, True]
