import inspect

import spamnb


def test_signatures_can_be_inspected():
    """That evaluates annotations, which may name what only the type checker imports."""
    public = [getattr(spamnb, name) for name in spamnb.__all__]
    functions = list(filter(inspect.isfunction, public))
    for each in public:
        members = inspect.getmembers(each, inspect.isfunction)
        functions += [own for name, own in members if name == "__init__" or name[0] != "_"]
    assert {spamnb.Tokenizer.transform, spamnb.SpamFilter.explain} <= set(functions)
    for function in functions:
        assert inspect.signature(function).parameters
