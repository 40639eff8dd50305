import inspect

import pytest

import spamnb


@pytest.mark.parametrize("name", spamnb.__all__)
def test_signatures_can_be_inspected(name):
    """That evaluates annotations, which may name what only the type checker imports."""
    public = getattr(spamnb, name)
    for own, function in [(name, public), *inspect.getmembers(public)]:
        if inspect.isfunction(function) and (own == "__init__" or not own.startswith("_")):
            assert inspect.signature(function).parameters
