"""A quick, seeded round of the fuzzers' targets."""

import re

import pytest
from fuzzing.input_targets import SEEDS
from fuzzing.targets import TARGETS, seeds, session
from hypothesis import given, settings
from hypothesis import strategies as st

VALUE = re.compile(rb'(?<=:) ?(?:"(?:[^"\\]|\\.)*"|[\w.-]+|\[\])')
ODD_VALUES = [
    b"null",
    b"true",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"[]",
    b"{}",
    b'""',
    rb'"\ud800"',
    rb'"\u0000"',
    b'"/"',
    b"\xff",
]


@pytest.mark.parametrize("target", SEEDS)
@settings(max_examples=25)
@given(data=st.data())
def test_a_given_file_with_a_passage_replaced_is_read_or_refused_in_words(target, tmp_path, data):
    seed = data.draw(st.sampled_from(seeds(target)))
    start, length = data.draw(st.integers(0, len(seed))), data.draw(st.integers(0, 5))
    target(seed[:start] + data.draw(st.sampled_from([b"", *ODD_VALUES])) + seed[start + length :], tmp_path)


@pytest.mark.parametrize("target", [target for target in TARGETS.values() if target not in SEEDS])
@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_input_is_read_or_refused_in_words(target, tmp_path, data):
    seed = data.draw(st.sampled_from(seeds(target)[:2]))
    for _ in range(2):
        start, end = data.draw(st.sampled_from([match.span() for match in VALUE.finditer(seed)] or [(5, 9)]))
        seed = seed[:start] + b" " + data.draw(st.sampled_from(ODD_VALUES)) + seed[end:]
    target(seed, tmp_path)


@pytest.mark.parametrize("odd", [rb"\ud800", rb"\u0000"])
def test_each_path_in_a_log_may_be_one_that_no_file_can_have(odd, tmp_path):
    log = seeds(session)[0]
    ends = [match.end() for match in re.finditer(rb'\.png(?=")|"workdir":"', log)]
    assert len(ends) > 1
    for end in ends:
        session(log[:end] + odd + log[end:], tmp_path)
