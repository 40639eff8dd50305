"""How columns and counts are laid out in blobs. All numbers are little-endian."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from spamnb.rows import COLUMN_BITS, Array, offsets

# A message's sorted columns are stored as their low 16 bits, after a count for each high part.
_HIGHS = np.arange(0, 1 << COLUMN_BITS, 1 << 16, dtype=np.uint32)
_COUNTS = struct.Struct(f"<{len(_HIGHS)}H")
_HEAD = _COUNTS.size

# A snapshot is cut into blocks of columns, so that one message can be scored from a few of them.
BLOCK_BITS = 10
N_BLOCKS = 1 << COLUMN_BITS - BLOCK_BITS
# A whole snapshot is packed and unpacked so many blocks at a time, which needs little memory.
_STRETCH = N_BLOCKS // 16
STRETCHES = [range(start, start + _STRETCH) for start in range(0, N_BLOCKS, _STRETCH)]
_CELL = np.dtype([("place", "<u2"), ("count", "<f8")])  # place = 2 * column in block + class


class Damaged(Exception):
    """A blob is not what was written."""


def pack_columns(indptr: Array, columns: Array) -> list[bytes]:
    n_rows = len(indptr) - 1
    bases = np.arange(n_rows, dtype=np.uint32) << COLUMN_BITS
    keys = columns + bases.repeat(np.diff(indptr))
    heads = np.bincount(keys >> 16, minlength=n_rows * len(_HIGHS)).astype("<u2").tobytes()
    lows = columns.astype("<u2").tobytes()
    return [
        heads[row * _HEAD : (row + 1) * _HEAD] + lows[2 * start : 2 * end]
        for row, (start, end) in enumerate(pairwise(indptr.tolist()))
    ]


def unpack_columns(blobs: Sequence[bytes]) -> tuple[Array, Array]:
    heads, lows, sizes = _parts(blobs)
    columns = np.tile(_HIGHS, len(blobs)).repeat(heads)
    columns += lows
    return offsets(sizes), columns


def packed_range(blob: bytes, first: int, end: int) -> bytes:
    """A blob's columns between two multiples of 2**16, as bytes to compare. Empty for none."""
    counts = _COUNTS.unpack_from(blob)
    first, end = first >> 16, end >> 16
    start, size = _HEAD + 2 * sum(counts[:first]), 2 * sum(counts[first:end])
    return blob[2 * first : 2 * end] + blob[start : start + size] if size else b""


def check_columns(blobs: Sequence[bytes]) -> None:
    """Make sure that each blob holds sorted, distinct columns."""
    heads, lows, sizes = _parts(blobs)
    is_in_order = np.ones(len(lows) + 1, bool)
    np.greater(lows[1:], lows[:-1], out=is_in_order[1:-1])
    is_in_order[offsets(heads)] = True  # where a high part begins
    if (sizes * 2 + _HEAD).tolist() != list(map(len, blobs)) or not is_in_order.all():
        raise Damaged("a message's features are out of order")


def _parts(blobs: Sequence[bytes]) -> tuple[Array, Array, Array]:
    """The count for each high part, the low bits, and each blob's number of columns."""
    try:
        heads = np.frombuffer(b"".join([blob[:_HEAD] for blob in blobs]), "<u2")
        lows = np.frombuffer(b"".join([blob[_HEAD:] for blob in blobs]), "<u2")
        sizes = heads.reshape(len(blobs), len(_HIGHS)).sum(axis=1)
    except (TypeError, ValueError) as error:
        raise Damaged("a message's features are cut short") from error
    if sizes.sum() != len(lows):
        raise Damaged("a message's features are cut short")
    return heads, lows, sizes


def pack_blocks(columns: Array, counts: Array) -> Iterator[tuple[int, int, bytes]]:
    """Each block's number, checksum and non-zero cells, from counts shaped (2, columns)."""
    for numbers in STRETCHES:
        first, end = columns.searchsorted(np.array([numbers.start, numbers.stop]) << BLOCK_BITS)
        yield from _packed_blocks(numbers, columns[first:end], counts[:, first:end])


def _packed_blocks(
    numbers: range, columns: Array, counts: Array
) -> Iterator[tuple[int, int, bytes]]:
    by_column = counts.T.ravel()
    found = (by_column != 0).nonzero()[0]
    places = 2 * columns.take(found >> 1) + (found & 1)
    cells = np.empty(len(places), _CELL)
    cells["place"] = places & (2 << BLOCK_BITS) - 1
    cells["count"] = by_column.take(found)
    starts = np.arange(numbers.start, numbers.stop + 1) << BLOCK_BITS + 1
    edges = places.searchsorted(starts) * _CELL.itemsize
    packed = cells.tobytes()
    for number, (start, end) in enumerate(pairwise(edges.tolist()), numbers.start):
        block = packed[start:end]
        yield number, zlib.crc32(block, number), block


def unpack_blocks(blocks: Sequence[tuple[int, int, bytes]]) -> tuple[Array, Array, Array]:
    """The class, column and count of each cell."""
    numbers, checksums, blobs = zip(*blocks, strict=True)
    try:
        intact = tuple(map(zlib.crc32, blobs, numbers, strict=True)) == checksums
    except TypeError:
        intact = False
    if not intact:
        raise Damaged("the snapshot fails its checksum")
    cells = np.frombuffer(b"".join(blobs), _CELL)
    sizes = np.array(list(map(len, blobs))) // _CELL.itemsize
    places = cells["place"]
    columns = (np.array(numbers) << BLOCK_BITS).repeat(sizes)
    columns += places >> 1
    return places & 1, columns, cells["count"]
