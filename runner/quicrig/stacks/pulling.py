"""Reads the labels of the images that quicrig does not build."""

import dataclasses
from collections.abc import Collection, Mapping

from quicrig.hosts.docker import Docker
from quicrig.hosts.engine_support import X86_64
from quicrig.stacks.entries import Entry


def inspected(
    entries: Mapping[str, Entry], docker: Docker, pull: Collection[str] = ()
) -> dict[str, Entry]:
    """Reads the labels of imported images, pulling those named if need be."""
    result = dict(entries)
    for name, entry in entries.items():
        if entry.is_built_in or entry.found or entry.problem:
            continue
        image, refusal = docker.image(entry.image), ""
        if image is None and name in pull:
            refusal = docker.pull(entry.image)
            image = docker.image(entry.image)
        problem = (
            "" if image else f"the image {entry.image} is missing and cannot be pulled: {refusal}"
        )
        if image and image.architecture not in ("", "386", *X86_64):
            problem = (
                f"the image {entry.image} is built for {image.architecture}, and the host is "
                "x86-64. Pull or build it with `--platform linux/amd64`"
            )
        # A missing image keeps the labels assumed for it, so that its cells get this reason.
        labels = image.labels if image else entry.labels
        result[name] = dataclasses.replace(entry, found=image, labels=labels, problem=problem)
    return result
