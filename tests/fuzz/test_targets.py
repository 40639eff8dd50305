"""The fuzz targets on their seeds, and on seeded splices of them. A finding becomes a seed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name):
    for seed in TARGETS[name].seeds():
        TARGETS[name].check(seed)


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
def test_splices(name, data):
    target = TARGETS[name]
    mutated = bytearray(data.draw(st.sampled_from(target.seeds())))
    splices = st.tuples(
        st.integers(0, len(mutated)), st.integers(0, 9), st.sampled_from(target.words)
    )
    for place, removed, word in data.draw(st.lists(splices, max_size=4)):
        mutated[place : place + removed] = word
    target.check(bytes(mutated))
