"""What is published, and where. runner/engines has the tests with a registry."""

import pytest

from quicrig.basics.errors import UsageError
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images import Recipe, all_recipes, repository_in, to_publish

RECIPES = all_recipes(built_in_entries())


def test_a_stack_goes_with_the_images_beneath_it_and_without_its_compilers():
    assert [r.name for r in to_publish([RECIPES["quiche"]])] == ["base", "runtime", "quiche"]


def test_every_built_in_stack_can_be_published():
    assert [name for name in built_in_entries() if not RECIPES[name].is_publishable] == []


@pytest.mark.parametrize("name", ["toolchain", "quiche-library", "quiche-builder", "sdk"])
def test_an_image_with_compilers_or_the_hosts_authorities_is_refused(name):
    with pytest.raises(UsageError, match=f"quicrig/{name} is not published"):
        to_publish([RECIPES[name]])


def test_a_users_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="comes from a folder"):
        to_publish([Recipe("mine", tmp_path, is_users=True)])


@pytest.mark.parametrize(
    "name", ["lab/quicrig", "example.org/a_b/c-d.e", "localhost:5000/quicrig", "[::1]:5000/quicrig"]
)
def test_a_repository_is_taken_as_docker_names_it(name):
    assert repository_in(f" {name}/", "--push") == name


@pytest.mark.parametrize(
    "text",
    [
        *("", "localhost:5000", "example.org/Lab", "example.org/lab:v1", "--help/lab"),
        *("https://example.org/lab", "someone:secret@example.org/lab"),
    ],
)
def test_anything_else_is_refused_and_not_repeated(text):
    with pytest.raises(UsageError, match="--push must name a repository") as refusal:
        repository_in(text, "--push")
    assert "secret" not in str(refusal.value)
