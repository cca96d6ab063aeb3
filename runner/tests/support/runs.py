"""Recorded runs, made up."""

from quicrig.results.model import CellResult, Run, Sample, TestInfo


def result(outcome="passed", test="handshake", server="a", client="b", rates=(), **fields):
    samples = [Sample(goodput_mbps=rate) for rate in rates]
    fields = {"samples": samples, **fields}
    return CellResult(server=server, client=client, test=test, outcome=outcome, **fields)


def measured(rates, **fields):
    return result(test="bulkgoodput", rates=rates, **fields)


def run_of(*cells, **fields):
    header = {
        "servers": [*dict.fromkeys(cell.server for cell in cells)],
        "clients": [*dict.fromkeys(cell.client for cell in cells)],
        "tests": {
            cell.test: TestInfo(abbreviation=cell.test, is_measurement="goodput" in cell.test)
            for cell in cells
        },
    }
    return Run(cells=cells, **header | fields)


def saved(directory, run):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "run.json").write_text(run.model_dump_json())
    return directory
