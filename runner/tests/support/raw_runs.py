"""Runs written as plain JSON, with only the keys that a test names."""

import json

from quicrig.reports.site import write_site


def cell(server, client, test, outcome="passed", **fields):
    return {"server": server, "client": client, "test": test, "outcome": outcome, **fields}


def measured(server, client, rates, test="bulkgoodput", sample=None, **fields):
    samples = [{"goodput_mbps": rate, "verified": True, **(sample or {})} for rate in rates]
    return cell(server, client, test, samples=samples, **fields)


def save_run(folder, cells, **fields):
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps({"format": 1, "cells": cells, **fields}))
    return folder


def site_of(tmp_path, cells, **fields):
    write_site([save_run(tmp_path / "run", cells, **fields)], tmp_path / "site")
    return tmp_path / "site"
