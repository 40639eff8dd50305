"""Near copies of a message, and whether a correction carries to them."""

import struct
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from spamnb.features.groups import HEADERS
from spamnb.rows import HAM, SPAM, Array, Rows, offsets

NEAR = 0.8  # the cosine from which two messages are near copies
# Columns are hashes, so the highest few of a message's text are a random sample of it, and near
# copies share most of them. Delivery adds no text, so it leaves this sketch as it is.
SKETCH = 12
BLANK = 2**32 - 1  # fills the sketch of a very short text
# In a ledger with a larger share of labels that look wrong, a lone report may well be a slip.
SLIPS_ARE_COMMON = 0.005

# Of the sketches that share a column, so many are enough to stand for a whole campaign.
_MAX_SHARING = 32
_BACK = np.arange(1, SKETCH + 1)
_PACKED = struct.Struct(f"<{SKETCH}I")


class Reach(IntEnum):
    """What a remembered message decides. The numbers are stored."""

    FORGOTTEN = 0
    ITSELF = 1
    NEAR_COPIES = 2
    DISPUTED = 3  # only itself, and it gets no weight, since stored near copies contradict it
    # It failed authentication, so it gets no weight and decides only near copies that fail too.
    FAILED_COPIES = 4
    # Ham that spam imitates. It decides the near copies that its own sender wrote.
    ORIGINAL = 5


WITHOUT_WEIGHT = Reach.DISPUTED, Reach.FAILED_COPIES
REACHING_COPIES = Reach.NEAR_COPIES, Reach.FAILED_COPIES, Reach.ORIGINAL


def sketches(indptr: Array, columns: Array) -> Array:
    """A row of SKETCH columns for each message."""
    starts = indptr[:-1]
    sizes = np.add.reduceat(columns < HEADERS.start, starts, dtype=np.intp)
    found: Array = columns.take((starts + sizes)[:, None] - _BACK, mode="clip").astype("<u4")
    found[sizes[:, None] < _BACK] = BLANK
    return found


def sketched_columns(sketch: bytes) -> tuple[int, ...]:
    columns = _PACKED.unpack(sketch)
    return columns[: columns.index(BLANK)] if columns[-1] == BLANK else columns


def shared_needed(sketched: int) -> int:
    """A near copy has about three quarters of a sketch's columns, and hardly ever under a third."""
    return max(sketched // 3, 1)


def likeliest(sketched: Array, others: Array) -> dict[int, int]:
    """For each sketch that may be of a near copy, the number of the other that it is most like."""
    order = others.ravel().argsort(stable=True)
    columns, wanted = others.ravel()[order], sketched.ravel()
    starts = columns.searchsorted(wanted)
    sizes = (columns.searchsorted(wanted, "right") - starts).clip(max=_MAX_SHARING)
    sizes[wanted == BLANK] = 0
    places = (starts - offsets(sizes)[:-1]).repeat(sizes) + np.arange(sizes.sum())
    own = (np.arange(len(wanted)) // SKETCH).repeat(sizes)
    pairs, shared = np.unique(own * len(others) + order[places] // SKETCH, return_counts=True)
    needed = np.array([shared_needed(size) for size in range(SKETCH + 1)])
    is_likely = shared >= needed[(sketched != BLANK).sum(axis=1)][pairs // len(others)]
    best_last = pairs[is_likely][shared[is_likely].argsort(stable=True)]
    return dict(divmod(pair, len(others)) for pair in best_last.tolist())


def cosine(row: Rows, other: Rows) -> float:
    places = other.indices.searchsorted(row.indices)
    is_shared = other.indices.take(places, mode="clip") == row.indices
    return float((row.data * other.data.take(places, mode="clip")).sum(where=is_shared))


def reach_of_report(
    stored: Sequence[int], taught_alone: Sequence[int], score: float, noise: float
) -> Reach:
    """How far a report of missed spam reaches, given its near copies' labels, oldest first."""
    if taught_alone and taught_alone[-1] == SPAM:
        return Reach.NEAR_COPIES
    if stored.count(HAM) > stored.count(SPAM):
        return Reach.DISPUTED
    is_likely_slip = not stored and score < 0 and noise > SLIPS_ARE_COMMON
    return Reach.ITSELF if is_likely_slip else Reach.NEAR_COPIES
