from working_days import working_days


def test_both_ends_count():
    assert working_days("2026-01-05", "2026-01-13") == 7


def test_a_weekend_has_none():
    assert working_days("2026-01-10", "2026-01-11") == 0
