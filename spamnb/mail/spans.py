"""Search and look up stretches of bytes where they lie, eight bytes (a word) at a time.

Most are so short that a call to Python's own search, or a slice, would cost more than the work.
"""

from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

WORD: Final = 8
_ONES: Final = 0x0101010101010101
_PLACES: Final = 0x0001020304050607

_MIXER: Final = 0x1E3779B97F4A7C15
_HASH_BITS: Final = 62
_HASH_MASK: Final = (1 << _HASH_BITS) - 1
_SLOT_BITS: Final = 12
_SLOTS: Final = 1 << _SLOT_BITS
_PROBES: Final = 4
_LONGEST_KEY: Final = 1000


def word_at(data: bytes, start: i64) -> i64:
    """Bytes past the end count as zero."""
    if start + WORD <= i64(len(data)):
        return read_i64_le(data, start)
    return _last_word(data, start)


def _last_word(data: bytes, start: i64) -> i64:
    size = i64(len(data))
    if start < size and size >= WORD:
        bits = 8 * (size - start)
        return read_i64_le(data, size - WORD) >> 64 - bits & (i64(1) << bits) - 1
    word: i64 = 0
    for i in range(start, size):
        word |= i64(data[i]) << 8 * (i - start)
    return word


def repeated(code: i64) -> i64:
    """A word with this ASCII code in every byte."""
    return code * _ONES


def marks_below(word: i64, code: i64) -> i64:
    """Marks the first byte of the word that is below this ASCII code, and perhaps later ones."""
    return ((word - repeated(code)) & ~word) >> 7 & _ONES


def marks_of(word: i64, code: i64) -> i64:
    """The same for the first byte that is this ASCII code."""
    return marks_below(word ^ repeated(code), 1)


def first_marked(marks: i64) -> i64:
    """Which byte has the lowest mark. Multiplying by it moves that byte of _PLACES to the top."""
    return (marks & -marks) * _PLACES >> 56 & 7


def find(data: bytes, code: i64, start: i64, end: i64) -> i64:
    """Where this ASCII code is next, or else `end`."""
    while start < end:
        marks = marks_of(word_at(data, start), code)
        if marks:
            return min(start + first_marked(marks), end)
        start += WORD
    return end


def break_before(data: bytes, start: i64, end: i64, one: i64, other: i64) -> i64:
    """The first line break in `data[start:end]` that one of two ASCII codes follows, or -1."""
    while start < end - 1:
        after = word_at(data, start + 1)
        breaks = marks_of(word_at(data, start), ord("\n"))
        if breaks & (marks_of(after, one) | marks_of(after, other)):
            for i in range(start, min(start + WORD, end - 1)):
                if data[i] == ord("\n") and (i64(data[i + 1]) == one or i64(data[i + 1]) == other):
                    return i
        start += WORD
    return -1


def has_control(data: bytes) -> bool:
    end = i64(len(data))
    i: i64 = 0
    while i < end:
        marks = marks_below(word_at(data, i), ord(" "))
        if marks:
            return i + first_marked(marks) < end
        i += WORD
    return False


class _Entry[Value]:
    """One object, so that no thread sees a key with another's value."""

    def __init__(self, key: bytes, value: Value) -> None:
        self.key, self.value = key, value


class SpanCache[Value]:
    """Remembers what recent stretches of bytes mean."""

    def __init__(self) -> None:
        self._entries: list[_Entry[Value] | None] = [None] * (_SLOTS + _PROBES)

    def get(self, data: bytes, start: i64, end: i64) -> Value | None:
        first = _slot(data, start, end)
        for slot in range(first, first + _PROBES):
            entry = self._entries[slot]
            if entry is not None and _is_same(entry.key, data, start, end):
                return entry.value
        return None

    def put(self, key: bytes, value: Value) -> None:
        if len(key) <= _LONGEST_KEY:
            slot = _slot(key, 0, len(key))
            last = slot + _PROBES - 1
            while slot < last and self._entries[slot] is not None:
                slot += 1
            self._entries[slot] = _Entry(key, value)


def _slot(data: bytes, start: i64, end: i64) -> i64:
    mixed: i64 = 0
    while start + WORD < end:
        mixed = (mixed * _MIXER + read_i64_le(data, start)) & _HASH_MASK
        start += WORD
    mixed = mixed * _MIXER + _short_word(data, start, end)
    return ((mixed & _HASH_MASK) * _MIXER & _HASH_MASK) >> _HASH_BITS - _SLOT_BITS


def _is_same(key: bytes, data: bytes, start: i64, end: i64) -> bool:
    length = end - start
    if i64(len(key)) != length:
        return False
    i: i64 = 0
    while i + WORD < length:
        if read_i64_le(key, i) != read_i64_le(data, start + i):
            return False
        i += WORD
    return _short_word(key, i, length) == _short_word(data, start + i, end)


def _short_word(data: bytes, start: i64, end: i64) -> i64:
    """Up to eight bytes, padded with zeros."""
    word = word_at(data, start)
    return word if end - start == WORD else word & (i64(1) << 8 * (end - start)) - 1
