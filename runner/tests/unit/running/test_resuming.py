import pytest

from quicrig.basics.errors import UsageError
from quicrig.running.resuming import require_same_conditions
from support.runs import result, run_of

PUBLISHED = {"image": "quicrig/a", "image_id": "sha256:one", "is_profile_guided": True}


def run_on(**stacks):
    return run_of(result(attempts=[{"outcome": "passed"}]), stacks=stacks)


def test_an_outline_that_has_seen_no_image_differs_from_no_build():
    require_same_conditions(run_on(a=PUBLISHED), run_on())


def test_only_the_same_build_is_resumed():
    require_same_conditions(run_on(a=PUBLISHED), run_on(a=PUBLISHED))
    plain = {"image": "quicrig/a", "image_id": "sha256:two"}
    with pytest.raises(UsageError, match="a profile-guided build to a plain build"):
        require_same_conditions(run_on(a=PUBLISHED), run_on(a=plain))
