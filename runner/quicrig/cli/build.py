"""`quicrig build`."""

from typing import Annotated

from typer import Argument, Option

from quicrig.basics.errors import unknown
from quicrig.cli.common import (
    Debug,
    Implementations,
    Registry,
    Sources,
    Words,
    absolute_sources,
    items,
    session,
)
from quicrig.stacks.entries import stacks_of, with_sources
from quicrig.stacks.images import Builder, all_recipes, publish, repository_in, to_publish
from quicrig.stacks.stack_files import load_entries, spelt_as_in

_FOR_EVERY_RUN = ("tools", "sim")


def build(
    names: Annotated[
        Words, Argument(metavar="[STACK]...", help="Default: all that a run needs.")
    ] = None,
    implementations: Implementations = None,
    sources: Sources = None,
    push: Annotated[
        str | None,
        Option(metavar="REPOSITORY", help="Publish the images there, for `--registry`."),
    ] = None,
    pgo: Annotated[
        bool | None,
        Option(
            "--pgo/--no-pgo",
            help="Let a profile of each tuned stack guide its compilers. Default: with --push.",
            show_default=False,
        ),
    ] = None,
    _registry: Registry = None,
    debug: Debug = False,
) -> None:
    """Build the images whose sources have changed, or publish them."""
    known = with_sources(load_entries(implementations), absolute_sources(sources))
    entries = {name: entry for name, entry in known.items() if entry.is_built_in}
    recipes = all_recipes(entries)
    recipes |= {name: recipes[stack.entry.name] for name, stack in stacks_of(entries).items()}
    asked = [spelt_as_in(recipes, name) for name in items(names)]
    wanted = asked or (*_FOR_EVERY_RUN, *entries)
    for name in wanted:
        if name not in recipes:
            raise unknown("stack or image", name, recipes)
    docker, progress = session(debug)
    if push is not None:
        repository = repository_in(push, "--push")
        named = [recipes[name] for name in asked]
        if any(recipe.name in entries for recipe in named):
            named += [recipes[name] for name in _FOR_EVERY_RUN]
        chosen = to_publish(named or filter(lambda r: r.is_publishable, recipes.values()))
        docker.engine_version()
        publish(chosen, repository, docker, progress, pgo is not False)
        progress.say(f"{repository} holds: {', '.join(recipe.name for recipe in chosen)}")
        return
    docker.engine_version()
    images = Builder(docker, progress, pgo=pgo).ensure(recipes[name] for name in ("base", *wanted))
    progress.say(f"Up to date: {', '.join(f'quicrig/{name}' for name in images)}")
