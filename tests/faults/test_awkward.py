"""Awkward mail at a size that is quick. benchmarks/awkward.py has the full size, and times it."""

import pytest

from benchmarks.awkward import SHAPES, filtered
from spamnb import Tokenizer
from tests.servers import train_on_sample

SIZE = 1_000_000


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    train_on_sample(path := tmp_path_factory.mktemp("awkward") / "model.db")
    return path


@pytest.mark.parametrize("name", SHAPES)
def test_size_is_no_way_past_the_filter(model, name):
    message = SHAPES[name](SIZE)
    assert filtered(model, message) == "spam"
    assert {"cash reward", "subject:prize"} <= set(Tokenizer().tokens(message))
