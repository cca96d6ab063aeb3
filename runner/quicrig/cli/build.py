"""`quicrig build`."""

from typing import Annotated

from typer import Argument

from quicrig.cli.common import Debug, Sources, Words, absolute_sources, items, session
from quicrig.errors import unknown
from quicrig.images import Builder, all_recipes
from quicrig.stacks import built_in_entries, stacks_of, with_sources


def build(
    names: Annotated[
        Words, Argument(metavar="[STACK]...", help="Default: all that a run needs.")
    ] = None,
    sources: Sources = None,
    debug: Debug = False,
) -> None:
    """Build the images whose sources have changed."""
    entries = with_sources(built_in_entries(), absolute_sources(sources))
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
