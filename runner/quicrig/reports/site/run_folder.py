"""One run's folder in a site."""

import json
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from quicrig.reports.site.digest import Digest, Row, digest_of
from quicrig.reports.site.files import compact_json, data_script, replacing_folder, short_hash
from quicrig.reports.site.flame_graphs import inert_svg
from quicrig.reports.site.logs import LogCopier
from quicrig.reports.site.manifest import RunEntry
from quicrig.reports.site.opening import RefusedError, open_inside
from quicrig.reports.site.outline import Data, identified, outline
from quicrig.reports.site.stored_run import StoredRun, read_stored_run
from quicrig.results.model import CellResult, Run
from quicrig.results.redaction import Redactor, last_part

LOGS = "logs"
_DIGEST_FILE = "digest.json"
_DETAILS = {"attempts", "command", "duration_s", "samples", "warmups"}


def write_run(run: Run, source: Path, folder: Path) -> RunEntry:
    """`source` is the run's own directory, and the name of `folder` is the run's key."""
    # Many experiments have a part of the same name.
    is_part = run.experiment.endswith(f": {source.name}")
    name = "/".join(last_part(str(path)) for path in (*[source.parent] * is_part, source))
    return _write(run, name, source, read_stored_run(folder), folder)


def redact_copy(entry: RunEntry, folder: Path) -> RunEntry:
    """Writes an earlier version's copy of a run anew, from itself. A damaged one stays as it is."""
    stored = read_stored_run(folder)
    try:
        run = stored.as_run()
    except (KeyError, TypeError, ValueError):
        return entry
    written = _write(run, entry.name, None, stored, folder)
    return written.model_copy(update={"has_logs": entry.has_logs})


def _write(
    private: Run, name: str, source: Path | None, stored: StoredRun, folder: Path
) -> RunEntry:
    redactor = Redactor([private], [source] if source else [])
    run = redactor.run(private)
    cells = identified((*run.cells, *run.unfinished))
    data = outline(run, cells)
    by_server: dict[str, list[Data]] = defaultdict(list)
    revisions = []
    with replacing_folder(folder) as draft:
        files = _Files(source, folder, draft, redactor)
        # Only the cell as it was recorded still has the paths of its files.
        for row, original in zip(data["cells"], (*private.cells, *private.unfinished), strict=True):
            before = stored.cells.get(row["id"], {})
            files.add_flame_graphs(row, original, before)
            detail = cells[row["id"]].model_dump(include=_DETAILS) | {"id": row["id"]}
            files.add_logs(detail, original, before)
            by_server[row["server"]].append(detail)
        for stack in data["stacks"]:
            if details := by_server.get(stack["name"]):
                stack["details"] = f"cells-{short_hash(stack['name'])}.js"
                revisions.append(_write_script(draft / stack["details"], details))
        revisions.append(_write_script(draft / "run.js", data))
        (draft / _DIGEST_FILE).write_text(compact_json(vars(digest_of(run))), encoding="ascii")
    return RunEntry(
        key=folder.name,
        revision=short_hash(revisions),
        name=name,
        start_time=run.start_time,
        profile=run.profile,
        experiment=run.experiment,
        host=run.host,
        stack_count=len(data["stacks"]),
        outcomes=Counter(cell.outcome.value for cell in run.cells),
        is_redacted=True,
    )


def read_digest(folder: Path) -> Digest | None:
    """None if the folder has been removed or damaged."""
    try:
        data = json.loads((folder / _DIGEST_FILE).read_bytes())
        rows = list(map(Row._make, data["rows"]))
        return Digest(dict(data["images"]), rows, data.get("is_complete", True))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _write_script(file: Path, data: object) -> str:
    script = data_script(data)
    file.write_text(script, encoding="ascii")
    return short_hash(script)


class _Files:
    """Brings a run's files into `draft`: from the run, or else from the site's `earlier` folder."""

    def __init__(self, source: Path | None, earlier: Path, draft: Path, redactor: Redactor) -> None:
        self._source, self._earlier, self._draft, self._redactor = source, earlier, draft, redactor
        self._logs = LogCopier(source, earlier / LOGS, draft / LOGS, redactor)

    def add_logs(self, detail: Data, original: CellResult, before: Data) -> None:
        earlier = {self._redactor.text(made["logs"]): made for made in before.get("attempts", ())}
        for attempt, own in zip(detail["attempts"], original.attempts, strict=True):
            attempt |= self._logs.attempt(own.logs, own.files, earlier.get(attempt["logs"], {}))

    def add_flame_graphs(self, row: Data, original: CellResult, before: Data) -> None:
        """They are figures, so they lie outside the logs and outlive them."""
        for role, profile in row.get("cpu_profiles", {}).items():
            earlier = before.get("cpu_profiles", {}).get(role, {}).get("flame_graph", {})
            relative = original.cpu_profiles[role].flame_graph
            found = self._flame_graph(self._source, relative) if self._source and relative else {}
            if "file" in earlier and "file" not in found:
                found = self._flame_graph(self._earlier, earlier["file"])
            if found := found or earlier:
                profile["flame_graph"] = found

    def _flame_graph(self, folder: Path, relative: str) -> Data:
        try:
            with open_inside(folder, PurePosixPath(relative)) as file:
                drawing = inert_svg(file, self._redactor.log)
        except RefusedError as refusal:
            return {"problem": str(refusal)}
        name = f"flames-{short_hash(drawing)}.svg"
        (self._draft / name).write_text(drawing, encoding="utf-8")
        return {"file": name}
