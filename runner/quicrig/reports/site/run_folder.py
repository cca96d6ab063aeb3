"""One run's folder in a site: its sources, and the scripts and the digest worked out from them."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash

from quicrig import results
from quicrig.basics.outputs import Draft
from quicrig.reports.site.digest import Digest, Row, digest_of
from quicrig.reports.site.files import compact_json, data_script, script_data, short_hash
from quicrig.reports.site.manifest import RunEntry
from quicrig.reports.site.outline import Data, identified, outline, stack_names
from quicrig.reports.site.sources import (
    CATALOGUE_FILE,
    CellFiles,
    Sources,
    read_sources,
    write_sources,
)
from quicrig.results.conditions import conditions_of
from quicrig.results.model import RUN_FILE, Run

_DIGEST_FILE = "digest.json"
_OUTLINE_FILE = "run.js"
_DETAILS = {"attempts", "command", "duration_s", "samples", "warmups", "set_aside"}


def write_run(
    run: Run,
    name: str,
    origin: Path | None,
    before: Mapping[str, CellFiles],
    folder: Path,
    draft: Draft,
) -> RunEntry:
    """`origin` is the run's own directory, and the name of `folder` is the run's key."""
    sources = write_sources(run, origin, folder, before, draft.folder(folder))
    _work_out(sources, folder, draft)
    return _entry(sources.run, name, folder.name, _revision(_files_in(draft.latest(folder))))


def up_to_date(entry: RunEntry, folder: Path, draft: Draft) -> RunEntry:
    """Works out the run anew, unless this very code has done so and nothing has changed since."""
    if entry.revision == _revision(_files_in(draft.latest(folder))):
        return entry
    sources = read_sources(folder)
    _work_out(sources, folder, draft)
    kept = (folder / RUN_FILE, folder / CATALOGUE_FILE)
    revision = _revision([*kept, *_files_in(draft.latest(folder))])
    renewed = _entry(sources.run, entry.name, entry.key, revision)
    return renewed.model_copy(update={"has_logs": entry.has_logs})


def read_digest(folder: Path, draft: Draft) -> Digest:
    data = json.loads(draft.latest(folder / _DIGEST_FILE).read_bytes())
    return Digest(data["images"], list(map(Row._make, data["rows"])), data["is_complete"])


def read_outline(folder: Path, draft: Draft) -> Data:
    return dict(script_data(draft.latest(folder / _OUTLINE_FILE)))


def _work_out(sources: Sources, folder: Path, draft: Draft) -> None:
    run = sources.run
    cells = identified((*run.cells, *run.unfinished))
    data = outline(run, [*cells])
    by_server: dict[str, list[Data]] = defaultdict(list)
    for row in data["cells"]:
        files = sources.files.get(row["id"], CellFiles())
        for role, profile in row.get("cpu_profiles", {}).items():
            profile.pop("flame_graph", None)
            if role in files.flame_graphs:
                profile["flame_graph"] = files.flame_graphs[role]
        detail = cells[row["id"]].model_dump(include=_DETAILS) | {"id": row["id"]}
        listings = iter(files.attempts)
        for attempt in detail["attempts"]:
            attempt |= {"files": [], "others": [], **next(listings, {})}
        by_server[row["server"]].append(detail)
    scripts: dict[str, object] = {}
    for stack in data["stacks"]:
        if details := by_server.get(stack["name"]):
            stack["details"] = f"cells-{short_hash(stack['name'])}.js"
            scripts[stack["details"]] = details
    scripts[_OUTLINE_FILE] = data
    for name, content in scripts.items():
        draft.file(folder / name).write_text(data_script(content), encoding="ascii")
    for file in folder.glob("*.js"):
        if file.name not in scripts:
            draft.remove(file)
    draft.file(folder / _DIGEST_FILE).write_text(compact_json(vars(digest_of(run))), "ascii")


def _entry(run: Run, name: str, key: str, revision: str) -> RunEntry:
    return RunEntry(
        key=key,
        revision=revision,
        name=name,
        start_time=run.start_time,
        profile=run.profile,
        experiment=run.experiment,
        host=run.host,
        stack_count=len(stack_names(run)),
        outcomes=Counter(cell.outcome.value for cell in run.cells),
        conditions=conditions_of(run),
        imported={name: stack.source for name, stack in run.stacks.items() if stack.source},
    )


def _files_in(folder: Path) -> list[Path]:
    return [*folder.glob("*.js"), *folder.glob("*.json")]


def _revision(files: Iterable[Path]) -> str:
    return short_hash([_code(), sorted((file.name, _digest(file)) for file in files)])


@functools.cache
def _code() -> list[str]:
    """What works a run out. Its digest changes without anybody remembering a version number."""
    here = Path(__file__).parent
    folders = (here, here.parent, Path(results.__file__).parent)
    files = (file for folder in folders for file in folder.glob("*.py"))
    return [_digest(file) for file in sorted(files)]


def _digest(file: Path) -> str:
    return xxhash.xxh3_64_hexdigest(file.read_bytes())
