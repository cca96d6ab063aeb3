"""Our stacks among upstream's, and the images behind the names of a run."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from quicrig.basics.errors import UsageError
from quicrig.hosts.docker import Docker
from quicrig.stacks.entries import ROLES_BY_WORD, Entry, Stack, built_in_entries, stacks_of
from quicrig.stacks.images import recipe_of
from quicrig.stacks.pulling import inspected

# By name: "image", "url" and "role", as upstream keeps them.
Implementations = dict[str, dict[str, Any]]


def our_stacks() -> dict[str, Stack]:
    """Upstream's simulator waits for a QUIC server, so the TCP baseline is left out."""
    return {
        n: stack for n, stack in stacks_of(built_in_entries()).items() if not stack.entry.is_tcp
    }


def with_ours(theirs: Implementations, role_type: Any) -> Implementations:
    """As in `quicrig run`, a built-in name means our stack, and upstream's gets an ending."""
    ours, words = our_stacks(), {roles: word for word, roles in ROLES_BY_WORD.items()}
    kept = {f"{name}-upstream" if name in ours else name: value for name, value in theirs.items()}
    return kept | {
        name: {
            "image": stack.entry.image,
            "url": stack.entry.url,
            "role": role_type(words[stack.entry.roles]),
        }
        for name, stack in ours.items()
    }


def resolved(images: Mapping[str, str], docker: Docker) -> dict[str, Stack]:
    """`images` is by name, after upstream's -r. Those that are not ours are pulled if need be."""
    ours, stacks = our_stacks(), {}
    for name, image in images.items():
        stack = ours.get(name) or Stack(Entry(name, image))
        if stack.entry.is_built_in and image == stack.entry.image:
            entry = dataclasses.replace(stack.entry, image=recipe_of(stack.entry).reference)
        else:
            entry = inspected({name: Entry(stack.entry.name, image)}, docker, pull=[name])[name]
            if entry.found and stack.name not in stacks_of({name: entry}):
                raise UsageError(
                    f"-r {name}: {image} does not declare the datapath {stack.datapath}."
                )
        stacks[name] = Stack(entry, stack.datapath)
    return stacks
