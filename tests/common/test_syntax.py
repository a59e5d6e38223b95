import ast
import gc

import pytest

from freeact_reflexion.common.syntax import parse_module


def test_a_parse_that_a_garbage_collection_lets_in_does_not_break_ours():
    def parse_too(phase, info):
        ast.parse("1")

    gc.callbacks.append(parse_too)
    try:
        tree = parse_module("x = [[f(1)]]\n" * 2000)
    finally:
        gc.callbacks.remove(parse_too)
    assert len(tree.body) == 2000


def test_garbage_is_collected_again_after_a_failed_parse():
    with pytest.raises(SyntaxError):
        parse_module("x = (")
    assert gc.isenabled()
