"""Hash the fields of a batch of messages into columns, with no Python object for each token.

The hash function is part of the model file's format.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from zlib import crc32

import numpy as np

from spamnb.features import columns
from spamnb.features.columns import COLUMN_BITS, N_FEATURES
from spamnb.features.fields import BODY, HIDDEN, LINKS, SUBJECT_TEXT, TAGS, Fields
from spamnb.features.folding import DIGIT_SPAN, FIRST_DIGIT, KIND_BITS, STANDALONE, fold
from spamnb.rows import Array, offsets

# A row and a column share one 32-bit sort key.
MAX_ROWS = (1 << 32 - COLUMN_BITS) - 1

_STEM = 4
_BASE = 0x9E3779B1
_MIX, _PAIR_MIX, _NUMBER_SALT = map(np.uint32, (0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F))
_GROUP_OF = {
    BODY: columns.WORDS,
    SUBJECT_TEXT: columns.SUBJECT,
    TAGS: columns.MARKUP,
    LINKS: columns.MARKUP,
    HIDDEN: columns.MARKUP,
}
_NAME, _TEXT = itemgetter(0), itemgetter(1)


class Batch:
    """The features of up to MAX_ROWS messages."""

    def __init__(self, messages: Sequence[Fields]) -> None:
        self._n_rows = len(messages)
        # All the prose comes first, so that each kind of field is one slice of every array.
        lists = [*map(_NAME, messages), *map(_TEXT, messages)]
        fields = list(chain.from_iterable(lists))
        self._names = list(map(_NAME, fields))
        texts = list(map(_TEXT, fields))
        self._first_label = sum(map(len, lists[: self._n_rows]))
        self._text = " ".join(["", *texts, ""])
        field_starts = offsets(np.fromiter(map(len, texts), np.intp, len(texts)) + 1)

        folded = fold(self._text)
        self._starts, self._ends = _token_spans(folded, field_starts[self._first_label])
        self._first_tokens = self._starts.searchsorted(field_starts)

        recipes = np.frombuffer(b"".join(map(_recipe, self._names)), np.uint32).reshape(-1, 3).T
        rows = np.arange(self._n_rows, dtype=np.uint32) << COLUMN_BITS
        row_keys = np.concatenate((rows, rows)).repeat(list(map(len, lists)))
        self._keys = np.concatenate(
            (
                *self._token_keys(folded, recipes[0], recipes[1], recipes[2] + row_keys),
                *self._name_keys(recipes[0], row_keys),
            )
        )

    def _token_keys(self, folded: Array, *recipe: Array) -> tuple[Array, Array, Array, Array]:
        """The keys of tokens, pairs, stems and numbers. A key is a row and a column."""
        starts, firsts = self._starts, self._first_tokens
        sizes = firsts[1:] - firsts[:-1]
        salts, shifts, bases = (each.repeat(sizes) for each in recipe)
        prose = slice(firsts[self._first_label])

        # A token's hash is a difference of two running sums, scaled back to the token's start.
        powers, inverses = _powers(len(folded).bit_length())
        sums = np.multiply(folded, powers[: len(folded)])
        np.add.accumulate(sums, out=sums, dtype=np.uint32)
        before, scale = sums.take(starts), inverses.take(starts)
        tokens = _mix((sums.take(self._ends) - before) * scale + salts)
        stem_ends = np.minimum(starts[prose] + _STEM, self._ends[prose])
        stems = _mix((sums.take(stem_ends) - before[prose]) * scale[prose] + salts[prose])

        pair_bases = np.maximum(bases, bases & ~np.uint32(N_FEATURES - 1) | columns.PAIRS.start)
        pairs = (_mix(tokens[:-1] * _PAIR_MIX + tokens[1:]) >> shifts[1:]) + pair_bases[1:]
        self._paired = np.ones(len(starts) + 1, bool)
        self._paired[firsts] = False  # no pair spans two fields

        self._numbers = (folded.take(starts[prose] + 1) - FIRST_DIGIT <= DIGIT_SPAN).nonzero()[0]
        digits = (self._ends.take(self._numbers) - starts.take(self._numbers)).astype(np.uint32)
        numbers = _mix(digits * _NUMBER_SALT + salts.take(self._numbers))
        return (
            (tokens >> shifts) + bases,
            pairs[self._paired[1:-1]],
            (stems >> shifts[prose]) + bases[prose],
            (numbers >> shifts.take(self._numbers)) + bases.take(self._numbers),
        )

    def _name_keys(self, salts: Array, row_keys: Array) -> tuple[Array, Array]:
        """The keys of the labels' names, and of each name with the next: the order of headers."""
        salts, bases = salts[self._first_label :], row_keys[self._first_label :]
        self._ordered = bases[1:] == bases[:-1]
        bases = bases + np.uint32(columns.HEADERS.start)
        shift = 32 - columns.HEADERS.bits
        order = (_mix(salts[:-1] * _PAIR_MIX + salts[1:]) >> shift) + bases[1:]
        return (salts >> shift) + bases, order[self._ordered]

    def distinct(self) -> tuple[Array, Array]:
        """CSR offsets, and each row's sorted, distinct columns."""
        return self._runs()[:2]

    def counted(self) -> tuple[Array, Array, Array]:
        """The same, with how often each feature occurs."""
        indptr, found, is_first = self._runs()
        return indptr, found, np.diff(is_first.nonzero()[0], append=len(is_first))

    def _runs(self) -> tuple[Array, Array, Array]:
        keys = np.sort(self._keys)
        is_first = np.empty(len(keys), bool)
        is_first[:1] = True
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        keys = keys.compress(is_first)
        indptr = keys.searchsorted(np.arange(self._n_rows + 1, dtype=np.uint32) << COLUMN_BITS)
        keys &= N_FEATURES - 1
        return indptr, keys, is_first

    def spelled(self) -> Iterator[tuple[int, str]]:
        """Each feature's column and its readable form, for a batch of one message."""
        spans = zip(self._starts.tolist(), self._ends.tolist(), strict=True)
        tokens = [self._text[start + 1 : end + 1].lower() for start, end in spans]
        names = np.array(self._names, object).repeat(np.diff(self._first_tokens)).tolist()
        prose = range(self._first_tokens[self._first_label])
        labels = self._names[self._first_label :]
        spellings = chain(
            map(str.__add__, names, tokens),
            (f"{names[i]}{tokens[i - 1]} {tokens[i]}" for i in self._paired[:-1].nonzero()[0]),
            (names[i] + tokens[i][:_STEM] + "*" * (len(tokens[i]) > _STEM) for i in prose),
            (f"{names[i]}number>{len(tokens[i])}" for i in self._numbers),
            labels,
            (f"order>{labels[i]} {labels[i + 1]}" for i in self._ordered.nonzero()[0]),
        )
        return zip(self._keys.tolist(), spellings, strict=True)


def _token_spans(folded: Array, labels_start: int) -> tuple[Array, Array]:
    """The position before each token's first character, and that of its last."""
    kinds = folded.astype(np.uint8)
    kinds &= KIND_BITS
    kinds[labels_start:] &= 1  # in labels, punctuation is space and any script makes words
    edges = kinds[1:] != kinds[:-1]
    edges |= kinds[1:] == STANDALONE
    filled = kinds != 0
    return (edges & filled[1:]).nonzero()[0], (edges & filled[:-1]).nonzero()[0]


def _mix(hashes: Array) -> Array:
    """Spread every bit into the top ones, which choose the column. Works in place."""
    hashes ^= hashes >> 15
    hashes *= _MIX
    return hashes


@lru_cache(maxsize=8192)
def _recipe(name: str) -> bytes:
    """Three 32-bit numbers for a field: its salt, and the shift and offset into its group."""
    group = _GROUP_OF.get(name, columns.HEADERS)
    salt = crc32(name.encode(errors="replace"))
    return np.array((salt, 32 - group.bits, group.start), np.uint32).tobytes()


@lru_cache(maxsize=12)
def _powers(bits: int) -> tuple[Array, Array]:
    """The first 2**bits powers of the base and of its inverse, modulo 2**32."""
    powers, inverses = (
        np.multiply.accumulate(np.full(1 << bits, base, np.uint32), dtype=np.uint32)
        for base in (_BASE, pow(_BASE, -1, 1 << 32))
    )
    return powers, inverses
