"""`quicrig build`."""

from typing import Annotated

from typer import Argument

from quicrig.cli.common import (
    Debug,
    Implementations,
    Sources,
    Words,
    absolute_sources,
    items,
    session,
)
from quicrig.errors import unknown
from quicrig.images import Builder, all_recipes
from quicrig.stack_files import load_entries
from quicrig.stacks import stacks_of, with_sources


def build(
    names: Annotated[
        Words, Argument(metavar="[STACK]...", help="Default: all that a run needs.")
    ] = None,
    implementations: Implementations = None,
    sources: Sources = None,
    debug: Debug = False,
) -> None:
    """Build the images whose sources have changed."""
    known = with_sources(load_entries(implementations), absolute_sources(sources))
    entries = {name: entry for name, entry in known.items() if entry.is_built_in}
    recipes = all_recipes(entries)
    recipes |= {name: recipes[stack.entry.name] for name, stack in stacks_of(entries).items()}
    wanted = items(names) or ("tools", "sim", *entries)
    for name in wanted:
        if name not in recipes:
            raise unknown("stack or image", name, recipes)
    docker, progress = session(debug)
    docker.engine_version()
    images = Builder(docker, progress).ensure(recipes[name] for name in ("base", *wanted))
    progress.say(f"Up to date: {', '.join(f'quicrig/{name}' for name in images)}")
