"""Input past a limit is refused by a process that could not afford to expand it."""

import resource
import subprocess

import pytest

from support import cli
from support.inputs import PAST_A_LIMIT, past_a_limit


def capped(*arguments, cwd):
    """With 1 GiB of memory and a few seconds of CPU time, which expanding the input would pass."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = subprocess.run(
        [*cli.COMMAND, *arguments], cwd=cwd, preexec_fn=limit, capture_output=True, text=True
    )
    return cli.Finished(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_before_it_is_expanded(tmp_path, name):
    refused = capped(*past_a_limit(name, tmp_path), cwd=tmp_path)
    [said] = refused.stderr.splitlines()
    assert refused.status == 2 and "limit" in said
