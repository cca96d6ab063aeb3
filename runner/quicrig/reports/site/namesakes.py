"""Tells apart the runs and the stacks of a site that only share a name. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from quicrig.reports.site.digest import Digest
from quicrig.reports.site.manifest import RunEntry
from quicrig.results.conditions import OWN_RUNNER


def told_apart(entries: Sequence[RunEntry], own_stacks: Collection[str]) -> list[RunEntry]:
    """`own_stacks` are the names of the site's stacks that were not imported."""
    sources: dict[str, set[str]] = defaultdict(set, {name: {""} for name in own_stacks})
    shared: dict[str, set[tuple[str, str]]] = {}
    for entry in entries:
        for name, source in entry.imported.items():
            sources[name].add(source)
        shared.setdefault(entry.profile, set(entry.conditions.items()))
        shared[entry.profile] &= entry.conditions.items()

    def variant(entry: RunEntry) -> str:
        own = entry.conditions.items() - shared[entry.profile] - {("runner", OWN_RUNNER)}
        return ", ".join(f"{key}={value}" for key, value in sorted(own))

    def labels(entry: RunEntry) -> dict[str, str]:
        return {n: f"{n} ({source})" for n, source in entry.imported.items() if len(sources[n]) > 1}

    return [e.model_copy(update={"variant": variant(e), "labels": labels(e)}) for e in entries]


def as_labelled(digest: Digest, entry: RunEntry) -> Digest:
    if not (entry.variant or entry.labels):
        return digest
    labels, ending = entry.labels, f" ({entry.variant})" * bool(entry.variant)
    rows = [
        row._replace(
            profile=row.profile and row.profile + ending,
            server=labels.get(row.server, row.server),
            client=labels.get(row.client, row.client),
        )
        for row in digest.rows
    ]
    images = {labels.get(name, name): image for name, image in digest.images.items()}
    return Digest(images, rows, digest.is_complete)
