"""Consecutive places for the few columns of a wide matrix that are in use.

This is a hash table with linear probing, in which a whole batch takes each step together until few
searches are left. A dict would need several times the memory, and so would an array over all
columns while few are in use.
"""

import numpy as np

from spamnb.rows import Array

_SLOTS_PER_PLACE = 4  # With at least this many, most searches end at their first slot.
_FEW_SEARCHES = 200  # These are sooner finished one by one than by more calls to NumPy.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio spreads runs of columns.


class Places:
    """Place 0 is shared by all the columns that have no place of their own."""

    def __init__(self) -> None:
        self._size = 1
        self._columns = np.full(1, -1, np.int64)  # by place, with room to spare
        self._slots = np.zeros(2, np.int32)  # each holds a place, or 0 if it is free

    def __len__(self) -> int:
        return self._size

    @property
    def columns(self) -> Array:
        """The column of each place. That of place 0 is -1."""
        return self._columns[: self._size]

    def find(self, columns: Array) -> Array:
        slots, places = self._first_step(columns)
        astray = self._astray(places, columns)
        while len(astray) > _FEW_SEARCHES:
            slots[astray] += 1
            places[astray] = found = self._slots.take(slots[astray], mode="wrap")
            astray = astray[self._astray(found, columns[astray])]
        places[astray] = self._one_by_one(columns[astray], slots[astray], may_add=False)
        return places

    def admit(self, columns: Array) -> Array:
        """Like `find`, but first give places to the columns that have none."""
        self._make_room(_FEW_SEARCHES)
        slots, places = self._first_step(columns)
        unmet = (self._columns.take(places) != columns).nonzero()[0]
        if len(unmet) <= _FEW_SEARCHES:
            places[unmet] = self._one_by_one(columns[unmet], slots[unmet], may_add=True)
            return places
        rest = columns[unmet]
        new = distinct(rest[self.find(rest) == 0])
        self._make_room(len(new))
        first, self._size = self._size, self._size + len(new)
        self._columns[first : self._size] = new
        self._fill_slots(first)
        places[unmet] = self.find(rest)
        return places

    def _one_by_one(self, columns: Array, slots: Array, *, may_add: bool) -> list[int]:
        """The places that searches from these slots end at."""
        # A memoryview gives single numbers much sooner than an array does.
        table, known, places = self._slots.data, self._columns.data, []
        last = len(table) - 1
        for column, slot in zip(columns.tolist(), slots.tolist(), strict=True):
            while (place := table[slot & last]) and known[place] != column:
                slot += 1
            if not place and may_add:
                place = table[slot & last] = self._size
                known[place] = column
                self._size += 1
            places.append(place)
        return places

    def _make_room(self, more: int) -> None:
        size = self._size + more
        if size > len(self._columns):
            self._columns = np.resize(self._columns, max(size, 2 * len(self._columns)))
        if len(self._slots) < size * _SLOTS_PER_PLACE:
            self._slots = np.zeros(1 << (size * _SLOTS_PER_PLACE).bit_length(), np.int32)
            self._fill_slots(1)

    def _fill_slots(self, first: int) -> None:
        """Give a slot to each place from `first` on."""
        places = np.arange(first, self._size)
        slots, _ = self._first_step(self._columns[places])
        while len(places):
            free = self._slots[slots] == 0
            self._slots[slots[free]] = places[free]  # Of several that want one slot, one gets it.
            waiting = self._slots[slots] != places
            places, slots = places[waiting], (slots[waiting] + 1) % len(self._slots)

    def _first_step(self, columns: Array) -> tuple[Array, Array]:
        """The slot where each search starts, and the place that is there."""
        hashes = columns.astype(np.uint64)
        hashes *= _SCATTER
        hashes >>= 65 - len(self._slots).bit_length()
        slots = hashes.view(np.int64)
        return slots, self._slots.take(slots)

    def _astray(self, places: Array, columns: Array) -> Array:
        """Which searches have come to another column's place."""
        astray: Array = ((self._columns.take(places) != columns) & (places != 0)).nonzero()[0]
        return astray


def distinct(values: Array) -> Array:
    """`np.unique`, which is several times slower on the entries of one row."""
    ordered = np.sort(values)
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    kept: Array = ordered[first]
    return kept
