"""Reads a site's data without a browser."""

import json
import re
from urllib.parse import unquote


def script_data(script):
    literal = re.fullmatch(r"\w+\(JSON\.parse\((.*)\)\);\n", script.read_text())[1]
    return json.loads(json.loads(literal))


def listed_runs(site):
    return script_data(site / "site.js")["runs"]


def copied_logs(site):
    """What each of the page's links leads to, by the file's path in its run."""
    return {
        f"{attempt['logs']}/{file['name']}": (
            script.parent / "logs" / unquote(file["href"])
        ).read_bytes()
        for script in site.glob("runs/*/cells-*.js")
        for cell in script_data(script)
        for attempt in cell["attempts"]
        for file in attempt["files"]
        if "href" in file
    }
