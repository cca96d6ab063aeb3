"""One run's folder in a site."""

import json
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from quicrig.results import CellResult, Run
from quicrig.site.digest import Digest, Row, digest_of
from quicrig.site.files import compact_json, data_script, replacing_folder, short_hash
from quicrig.site.flame_graphs import inert_svg
from quicrig.site.logs import RefusedError, copy_log, open_inside
from quicrig.site.manifest import RunEntry
from quicrig.site.outline import Data, identified, outline

LOGS = "logs"
_DIGEST_FILE = "digest.json"


def write_run(run: Run, source: Path, folder: Path) -> RunEntry:
    """`source` is the run's own directory, and the name of `folder` is the run's key."""
    cells = identified((*run.cells, *run.unfinished))
    data = outline(run, cells)
    by_server: dict[str, dict[str, CellResult]] = defaultdict(dict)
    for name, cell in cells.items():
        by_server[cell.server][name] = cell
    revisions = []
    with replacing_folder(folder) as draft:
        for row in data["cells"]:
            for profile in row.get("cpu_profiles", {}).values():
                if relative := profile.pop("flame_graph", ""):
                    profile["flame_graph"] = _copy_flame_graph(source, relative, draft)
        for stack in data["stacks"]:
            if own := by_server.get(stack["name"]):
                stack["details"] = f"cells-{short_hash(stack['name'])}.js"
                details = [_detail(*item, source, draft, folder) for item in own.items()]
                revisions.append(_write_script(draft / stack["details"], details))
        revisions.append(_write_script(draft / "run.js", data))
        (draft / _DIGEST_FILE).write_text(compact_json(vars(digest_of(run))), encoding="ascii")
    # Many experiments have a part of the same name.
    is_part = run.experiment.endswith(f": {source.name}")
    return RunEntry(
        key=folder.name,
        revision=short_hash(revisions),
        name=f"{source.parent.name}/{source.name}" if is_part else source.name,
        start_time=run.start_time,
        profile=run.profile,
        experiment=run.experiment,
        host=run.host,
        stack_count=len(data["stacks"]),
        outcomes=Counter(cell.outcome.value for cell in run.cells),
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


def _detail(name: str, cell: CellResult, source: Path, draft: Path, earlier: Path) -> Data:
    detail = cell.model_dump(include={"attempts", "command", "duration_s", "samples", "warmups"})
    for attempt in detail["attempts"]:
        attempt["files"] = [
            copy_log(source, attempt["logs"], file, draft / LOGS, earlier / LOGS)
            for file in attempt["files"]
        ]
    return {**detail, "id": name}


def _copy_flame_graph(source: Path, relative: str, draft: Path) -> Data:
    """It is a figure, so it lies outside the logs and outlives them."""
    try:
        with open_inside(source, PurePosixPath(relative)) as file:
            drawing = inert_svg(file)
    except RefusedError as refusal:
        return {"problem": str(refusal)}
    name = f"flames-{short_hash(drawing)}.svg"
    (draft / name).write_text(drawing, encoding="utf-8")
    return {"file": name}
