"""What callers may pass as several messages. Iterating over a table would give only its names."""

import sys
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np

from spamnb.errors import InputError


def each_message(given: Any) -> Iterable[Any]:
    """A table's rows are named fields, but a table of one column is a column of messages."""
    if type(given) is list:
        return given
    if _is_one_message(given):
        raise TypeError("expected several messages, such as a list, but got a single one")
    columns = columns_of(given)
    if columns is None:
        return as_column(given, "messages")
    if len(columns) == 1:
        return map(_message_in, next(iter(columns.values())))
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def columns_of(given: Any) -> dict[Any, Any] | None:
    """The columns by name, if this is a DataFrame, an Arrow table or a dict of columns."""
    if isinstance(given, Mapping):
        return _checked_columns(given)
    if hasattr(given, "to_pydict"):
        return dict(given.to_pydict())
    if not hasattr(type(given), "columns"):
        return None
    names = list(given.columns)
    if len(set(names)) < len(names):
        raise InputError("two columns of the table have the same name")
    return {name: given[name] for name in names}


def as_column(given: Any, what: str) -> Iterable[Any]:
    """The values of a sequence, or of a table or array that has just one column."""
    if (columns := columns_of(given)) is not None:
        found = list(columns.values())
    elif is_matrix(given):
        found = list(np.asarray(given).T)
    else:
        found = [given]
    if len(found) != 1:
        raise InputError(f"expected one column of {what}, got {len(found)}")
    if hasattr(found[0], "to_pylist"):  # Arrow would yield its own kind of str
        return list(found[0].to_pylist())
    column: Iterable[Any] = found[0]
    return column


def is_matrix(given: object) -> bool:
    return isinstance(given, np.ndarray) and given.ndim == 2


def check_same_rows(first: object, second: object, what: str) -> None:
    """Two collections are paired by position, so each must have an order, and the same one."""
    if isinstance(first, set | frozenset) or isinstance(second, set | frozenset):
        raise TypeError(f"a set has no order, so {what} cannot be paired; use lists")
    index, other = _pandas_index(first), _pandas_index(second)
    if index is not None and other is not None and not index.equals(other):
        raise InputError(
            f"{what} have different indexes; align them, or pass .tolist() to pair them in order"
        )


def _checked_columns(given: Mapping[Any, Any]) -> dict[Any, Any]:
    if "text" not in given or not all(map(_is_column, given.values())):
        raise TypeError(
            'a dict of several messages has a list for each field, as in {"text": [...]}; '
            "pass one message as [message], and any other dict as its .values() or .items()"
        )
    for column in given.values():
        check_same_rows(given["text"], column, "the columns")
        if len(column) != len(given["text"]):
            raise InputError("the columns differ in length")
    return dict(given)


def _is_column(value: object) -> bool:
    return (
        isinstance(value, Sized) and not isinstance(value, Mapping) and not _is_mail_or_text(value)
    )


def _is_one_message(given: object) -> bool:
    """Whether it is mail, text, a web framework's form, or one row of a table or a database."""
    is_form = hasattr(type(given), "getlist")
    index = _pandas_index(given)
    is_row = index is not None and getattr(given, "ndim", 0) == 1 and "text" in index
    is_database_row = type(given).__name__ == "Row" and hasattr(given, "keys")
    return _is_mail_or_text(given) or is_form or is_row or is_database_row


def _is_mail_or_text(value: object) -> bool:
    email = sys.modules.get("email.message")  # whoever has such a message has imported it
    kinds = (str, bytes, bytearray, memoryview, *([email.Message] if email else []))
    return isinstance(value, kinds)


def _message_in(cell: object) -> object:
    """An empty cell or a number is read as it would be in a field."""
    return cell if _is_mail_or_text(cell) or isinstance(cell, Mapping) else {"text": cell}


def _pandas_index(given: object) -> Any:
    index = getattr(given, "index", None)
    return index if hasattr(index, "equals") else None
