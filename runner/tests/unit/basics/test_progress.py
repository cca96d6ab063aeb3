from quicrig.basics.progress import Step


def test_a_step_that_is_long_overdue_is_expected_to_time_out():
    step = Step("cell", began=100, usual_s=8, timeout_s=300)
    assert [step.left_s(now) for now in (102, 160)] == [6, 240]
