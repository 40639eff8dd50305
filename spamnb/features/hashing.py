"""The one loop from text to columns. The hash function is part of the model file's format."""

import sys
from typing import Final
from zlib import crc32

from librt.strings import read_i32_le
from librt.vecs import extend, vec
from mypy_extensions import i32, i64

from spamnb.features.folding import CONTROL, FOLDED, IN_WORD, KIND_BITS, STANDALONE, fold
from spamnb.features.groups import HEADERS, PAIRS, WORDS, Group

# A key is a row and a column in 31 bits, so that one sort orders a whole batch.
_COLUMN_BITS: Final = 22
MAX_ROWS: Final = 511

_STEM: Final = 4
_STRETCH: Final = 6000  # characters between two counts of the different tokens
_SCRAP: Final = 10  # a part of a text that is this many times shorter
_NONE_SEEN: Final = vec[bool]([False] * (1 << 13))
_FIRST_ROOM: Final = vec[i32]([0] * 512)
_TOKEN_KEYS: Final = 4  # the most that one token has
# Python finds the plain name much faster. It adds a byte order mark.
_UTF_32_LE: Final = "utf-32" if sys.byteorder == "little" else "utf-32-le"
_MASK: Final = 0xFFFFFFFF
_BASE: Final = 0x9E3779B1
_PAIR_MIX: Final = 0xC2B2AE35
_NUMBER_MIX: Final = 0x27D4EB2F
_ZERO: Final = fold(ord("0"))
_NINE: Final = fold(ord("9"))

# Spellings are listed in this order. A word comes before a stem that shares its column.
_WORD: Final = 0
_PAIR: Final = 1
_DERIVED: Final = 2
_FACT: Final = 3


class Field:
    """Where a text was found. Its name keeps its features apart from those of other fields."""

    def __init__(self, name: str, group: Group = HEADERS) -> None:
        self.name, self.group = name, group
        self.salt: i64 = crc32(name.encode("utf-8", "replace"))


class Features:
    """Collects the features of up to MAX_ROWS messages, and if asked, how each is spelled."""

    def __init__(self, is_spelled: bool = False) -> None:
        self._room = _FIRST_ROOM[:]  # for keys, which are written without a call for each
        self._count: i64 = 0
        self.rows: i64 = 0
        self._row_key: i64 = 0
        self._last_step: i64 = -1  # its hash
        self._last_name = ""
        self._is_spelled = is_spelled
        self._spellings: list[tuple[int, int, str]] = []

    @property
    def keys(self) -> vec[i32]:
        """A copy, in the order in which they were found."""
        return self._room[: self._count]

    def start_message(self) -> None:
        self._row_key, self._last_step = self.rows << _COLUMN_BITS, -1
        self.rows += 1

    def fact(self, field: Field, value: str = "") -> None:
        """One feature: the field's name and the value as a whole."""
        self._fact(field, value)

    def step(self, field: Field, value: str = "") -> None:
        """A fact of the message's layout, and a feature for which such fact it follows."""
        last, self._last_step = self._last_step, self._fact(field, value)
        spelling = ""
        if self._is_spelled:
            spelling = f"order>{self._last_name} {field.name}{value}"
            self._last_name = field.name + value
        if last >= 0:
            column = HEADERS.column((last * _PAIR_MIX + self._last_step) & _MASK)
            self._add(column, _FACT + 1, spelling)

    def words(self, field: Field, text: str) -> None:
        """A feature for each run of letters and digits."""
        self._scan(field, text, IN_WORD, False)

    def tokens(self, field: Field, text: str, most: int) -> None:
        """Words and punctuation as `prose` has them, until about `most` different ones are read.

        A mere scrap of a huge text would only dilute the rest, so then none are kept.
        """
        keys_before, spellings_before = self._count, len(self._spellings)
        seen = vec[bool]()  # by the column's low bits, which is near enough
        different: i64 = 0
        start = 0
        while different < most:
            end, first = start + _STRETCH, self._count
            end = max(end, text.find(" ", end, end + _STRETCH))
            self._scan(field, text[start:end], KIND_BITS, False)
            if end >= len(text):
                return
            if not start:
                seen = _NONE_SEEN[:]
            keys, start = self._room, end
            for i in range(first, self._count):
                place = i64(keys[i]) & (len(seen) - 1)
                different += i64(not seen[place])
                seen[place] = True
        if start * _SCRAP < len(text):
            self._count = keys_before
            del self._spellings[spellings_before:]

    def prose(self, field: Field, text: str) -> None:
        """The tokens, their stems, pairs of neighbours, and the lengths of numbers."""
        self._scan(field, text, KIND_BITS, True)

    def runs(self, row: i64, field: Field, letters: str, size: i64) -> None:
        """Adds every `size` letters in a row to a message that has been read already."""
        current, self._row_key = self._row_key, row << _COLUMN_BITS
        for start in range(i64(len(letters)) - size + 1):
            hashed = field.salt
            for i in range(start, start + size):
                hashed = (hashed * _PAIR_MIX + i64(ord(letters[i])) * _BASE) & _MASK
            spelling = f"*{letters[start : start + size]}*" if self._is_spelled else ""
            self._add(field.group.column(hashed), _DERIVED, spelling)
        self._row_key = current

    def spellings(self) -> dict[int, str]:
        """The readable form of each column."""
        found: dict[int, str] = {}
        for _, column, text in sorted(self._spellings, key=lambda each: each[0]):
            found.setdefault(column, text)
        return found

    def _fact(self, field: Field, value: str) -> i64:
        hashed = field.salt
        if value:
            hashed = crc32(value.encode("utf-8", "replace"), hashed)
        self._add(field.group.column(hashed), _FACT, field.name + value if self._is_spelled else "")
        return hashed

    def _add(self, column: i64, rank: int, spelling: str) -> None:
        if self._count == len(self._room):
            self._grow()
        self._room[self._count] = i32(self._row_key + column)
        self._count += 1
        if self._is_spelled:
            self._spellings.append((rank, column, spelling))

    def _grow(self) -> None:
        self._room = extend(self._room, self._room)

    def _scan(self, field: Field, text: str, kind_bits: i64, is_prose: bool) -> None:
        """A token's hash is the sum of its folded characters times the powers of a base."""
        keys, count, row, is_spelled = self._room, self._count, self._row_key, self._is_spelled
        table, group, salt = FOLDED, field.group, field.salt
        pair_group = PAIRS if group is WORDS else group
        previous: i64 = -1
        token = ""
        # Unlike a str, this is read without asking at each character how wide they are.
        codes = text.encode(_UTF_32_LE, "surrogatepass")
        end = i64(len(codes))
        i = origin = end - 4 * i64(len(text))
        while i < end:
            start = i
            code = i64(read_i32_le(codes, i))
            i += 4
            if code >= len(table) or not (first := i64(table[code])):
                first = fold(code)
            kind = first & kind_bits
            if not kind:
                continue
            size: i64 = 1
            power: i64 = _BASE
            hashed = stem = salt + first * power
            while i < end and kind != STANDALONE:
                code = i64(read_i32_le(codes, i))
                if code >= len(table) or not (folded := i64(table[code])):
                    folded = fold(code)
                if folded & kind_bits == kind:
                    power = power * _BASE & _MASK
                    hashed += folded * power
                    size += 1
                    stem += folded * power & -i64(size <= _STEM)  # without a branch
                elif folded != CONTROL:
                    break
                i += 4
            hashed &= _MASK
            if count + _TOKEN_KEYS > len(keys):
                self._grow()
                keys = self._room
            found = count
            keys[count] = i32(row + group.column(hashed))
            count += 1
            if is_prose:
                keys[count] = i32(row + group.column(stem & _MASK))
                count += 1
                if previous >= 0:
                    pair = (previous * _PAIR_MIX + hashed) & _MASK
                    keys[count] = i32(row + pair_group.column(pair))
                    count += 1
                if _ZERO <= first <= _NINE:
                    keys[count] = i32(row + group.column((size * _NUMBER_MIX + salt) & _MASK))
                    count += 1
                previous = hashed
            if is_spelled:
                shown = _shown(text[(start - origin) // 4 : (i - origin) // 4])
                self._spell(field, shown, token, size, found, count)
                token = shown
        self._count = count

    def _spell(
        self, field: Field, token: str, previous: str, size: i64, start: i64, end: i64
    ) -> None:
        """Names one token's keys, in the order in which `_scan` wrote them."""
        names = [(_WORD, token), (_DERIVED, token[:_STEM] + "*" * (size > _STEM))]
        if previous:
            names.append((_PAIR, f"{previous} {token}"))
        names.append((_DERIVED, f"number>{size}"))
        for i in range(start, end):
            rank, name = names[i - start]
            self._spellings.append((rank, i64(self._room[i]) - self._row_key, field.name + name))


def _shown(token: str) -> str:
    return "".join([char for char in token if fold(ord(char)) != CONTROL]).lower()
