"""Pair messages with their labels or their users, in the many forms that callers have them."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from spamnb.errors import InputError
from spamnb.features.fields import is_label, is_label_name
from spamnb.features.several import as_column, check_same_rows, columns_of, each_message, is_matrix
from spamnb.rows import HAM, SPAM
from spamnb.store.records import SHARED

# True, 1.0 and NumPy's kinds of them are all equal to 1, and have its hash.
_LABEL_NUMBERS: dict[object, int] = {"ham": HAM, "spam": SPAM, 0: HAM, 1: SPAM}


def label_number(label: object) -> int:
    try:
        return _LABEL_NUMBERS[label]
    except KeyError, TypeError:
        shown = repr(label)[:40]
        raise InputError(f'a label is "spam" or "ham", 1 or 0, or a boolean, not {shown}') from None


def is_one_label(labels: object) -> bool:
    return isinstance(labels, str | bytes) or not isinstance(labels, Iterable | Sized)


def with_labels(messages: Any, labels: Any) -> Iterable[tuple[Any, object]]:
    """`labels` is one label, a label each, or None if the messages bring their own."""
    if labels is None:
        return map(_own_label, messages.tolist() if is_matrix(messages) else each_message(messages))
    if is_one_label(labels):
        label_number(labels)
        return ((message, labels) for message in each_message(messages))
    _check_not_a_field(labels, columns_of(messages) or {})
    return _paired(messages, labels, "labels")


def with_users(messages: Any, users: Any) -> tuple[list[Any], list[str]]:
    """The messages, and as many names. None stands for the shared model, as in `for_user`."""
    if type(messages) is not list or type(users) is not list or len(messages) != len(users):
        if isinstance(users, str | bytes):
            raise TypeError("expected a user for each message; for one user, use for_user(name)")
        pairs = list(_paired(messages, users, "users"))
        messages, users = [message for message, _ in pairs], [user for _, user in pairs]
    for user in users:
        if not (user is None or isinstance(user, str)):
            raise TypeError(f"a user's name is a str, not {type(user).__name__}")
    return messages, [user or SHARED for user in users]


def _paired(messages: Any, partners: Any, what: str) -> Iterator[tuple[Any, Any]]:
    if isinstance(partners, Mapping):
        raise TypeError(f"{what} are paired with messages in order, so give a list and not a dict")
    is_columns = isinstance(messages, Mapping)
    check_same_rows(
        messages.get("text") if is_columns else messages, partners, f"messages and {what}"
    )
    remaining, end = iter(as_column(partners, what)), object()
    for message in each_message(messages):
        if (partner := next(remaining, end)) is end:
            raise InputError(f"there are more messages than {what}")
        yield message, partner
    if next(remaining, end) is not end:
        raise InputError(f"there are more {what} than messages")


def _own_label(item: Any) -> tuple[Any, object]:
    if isinstance(item, Mapping):
        if len(names := list(filter(is_label_name, item))) == 1:
            return item, item[names[0]]
    elif not (is_one_label(item) or hasattr(item, "as_bytes")) and len(pair := tuple(item)) == 2:
        return pair
    raise InputError('give labels, (message, label) pairs, or a table with one "label" column')


def _check_not_a_field(labels: Any, columns: dict[Any, Any]) -> None:
    """A model that is shown the answers learns little else."""
    is_table = hasattr(type(labels), "columns")
    for name in (is_table and columns_of(labels)) or [getattr(labels, "name", None)]:
        is_field = len(columns) > 1 and name in columns
        if is_field and not all(is_label(name, str(cell)) for cell in columns[name]):
            raise InputError(
                f"the labels come from the column {name!r}, which would be learned as a field "
                "too; drop it from the table, or pass the labels as a list"
            )
