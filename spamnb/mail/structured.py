"""Cut a structured header's value into words, by the rules of RFC 5322."""

from typing import Final

from mypy_extensions import i64

# The last word of a value that ends inside a comment or a quoted string.
UNCLOSED: Final = "("

_SPACE: Final = 32
_QUOTE: Final = 34
_OPEN: Final = 40
_CLOSE: Final = 41
_BACKSLASH: Final = 92
_AT_SIGN: Final = 64


def words(value: str, separators: str) -> list[str]:
    """The words, without comments. Each separator, a character below "@", is a word of its own.

    A quoted string stays inside its word, quotes and all, so it never passes for syntax.
    """
    found: list[str] = []
    start: i64 = 0
    at: i64 = 0
    end = i64(len(value))
    while at < end:
        code = i64(ord(value[at]))
        if code >= _AT_SIGN:
            at += 1
        elif code == _QUOTE:
            at = _after_quoted(value, at)
        elif code <= _SPACE or code == _OPEN or value[at] in separators:
            if at > start:
                found.append(value[start:at])
            if code > _SPACE and code != _OPEN:
                found.append(value[at])
            start = at = _after_comment(value, at) if code == _OPEN else at + 1
        else:
            at += 1
    if at > end:
        found.append(UNCLOSED)
    elif at > start:
        found.append(value[start:at])
    return found


def _after_quoted(value: str, at: i64) -> i64:
    """Where the quoted string at `at` ends: beyond the value, if it is never closed."""
    at += 1
    while at < len(value) and ord(value[at]) != _QUOTE:
        at += 2 if ord(value[at]) == _BACKSLASH else 1
    return at + 1


def _after_comment(value: str, at: i64) -> i64:
    """Likewise for a comment, which may hold others."""
    depth: i64 = 0
    while at < len(value):
        code = i64(ord(value[at]))
        at += 2 if code == _BACKSLASH else 1
        if code == _OPEN:
            depth += 1
        elif code == _CLOSE:
            depth -= 1
            if not depth:
                return at
    return at + 1
