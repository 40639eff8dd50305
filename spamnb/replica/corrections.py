"""One owner's originals and the messages they taught alone, indexed for verdicts."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import count

from spamnb.features.groups import FEATURES_VERSION, SENDER
from spamnb.learning import copies
from spamnb.learning.copies import Reach
from spamnb.replica.stored import rows_of
from spamnb.rows import Rows
from spamnb.store.packing import pack_columns, packed_range, unpack_columns
from spamnb.store.records import Correction, Entry, Lesson

# The newest candidates that are compared in full with a message.
_MAX_COMPARED = 8
# About what one correction takes in memory, and one that is indexed by its columns.
_BYTES, _INDEXED_BYTES = 400, 3000


def remembered(lesson: Lesson | Entry, reach: int, features_version: int) -> Correction:
    sketch = copies.sketches(*unpack_columns([lesson.features])).tobytes()
    features = lesson.features if reach in copies.REACHING_COPIES else b""
    return Correction(lesson.digest, lesson.label, reach, sketch, features, features_version)


def sender_of(features: bytes) -> bytes:
    """Equal for mail with the same From address, Message-ID domain and DKIM signers."""
    return packed_range(features, SENDER.start, SENDER.start + SENDER.size)


class Corrections:
    def __init__(self) -> None:
        self.by_digest: dict[bytes, Correction] = {}  # oldest first
        # Those that another version read. The same message may have another sketch now.
        self.stale: set[bytes] = set()
        self.originals: set[bytes] = set()
        self._sketches: Counter[bytes] = Counter()
        # Those that reach their near copies: by a number that grows with time, and by column.
        self._numbers: dict[bytes, int] = {}
        self._reaching: dict[int, Correction] = {}
        self._by_column: dict[int, list[int]] = {}
        self._clock = count()

    @property
    def nbytes(self) -> int:
        return _BYTES * len(self.by_digest) + _INDEXED_BYTES * len(self._reaching)

    def apply(self, corrections: Iterable[Correction]) -> None:
        for each in corrections:
            if old := self.by_digest.pop(each.digest, None):
                self._unindex(old)
            if each.reach:
                self.by_digest[each.digest] = each
                self._index(each)

    def _index(self, correction: Correction) -> None:
        self._sketches[correction.sketch] += 1
        if correction.features_version != FEATURES_VERSION:
            self.stale.add(correction.digest)
        if correction.reach == Reach.ORIGINAL:
            self.originals.add(correction.digest)
        if correction.reach in copies.REACHING_COPIES:
            number = self._numbers[correction.digest] = next(self._clock)
            self._reaching[number] = correction
            for column in copies.sketched_columns(correction.sketch):
                self._by_column.setdefault(column, []).append(number)

    def _unindex(self, correction: Correction) -> None:
        self._sketches[correction.sketch] -= 1
        self.stale.discard(correction.digest)
        self.originals.discard(correction.digest)
        if not self._sketches[correction.sketch]:
            del self._sketches[correction.sketch]
        if (number := self._numbers.pop(correction.digest, None)) is not None:
            del self._reaching[number]
            for column in copies.sketched_columns(correction.sketch):
                self._by_column[column].remove(number)
                if not self._by_column[column]:
                    del self._by_column[column]

    def reaches_copies(self, digest: bytes) -> bool:
        return digest in self._numbers

    def of_itself(self, sketch: bytes, digest: Callable[[], bytes]) -> Correction | None:
        """The correction of this very message. A digest is dear, so it is seldom asked for."""
        return self.by_digest.get(digest()) if self.stale or sketch in self._sketches else None

    def of_near_copy(
        self, sketch: bytes, rows: Rows, i: int, has_failed: Callable[[], bool] = bool
    ) -> Correction | None:
        """The correction that decides row `i`, whose sketch is given.

        That is the newest one from the row's own sender that reaches it, or else the newest of all.
        """
        if not (likely := self._likely(sketch)):
            return None
        row = rows.row(i)
        sender = sender_of(*pack_columns(row.indptr, row.indices))
        own = [each for each in likely if sender_of(each.features) == sender]
        others = [
            e for e in likely if e.reach != Reach.ORIGINAL and sender_of(e.features) != sender
        ]
        ranked = others + own
        if any(each.reach != Reach.NEAR_COPIES for each in ranked):
            unfit = Reach.ORIGINAL if has_failed() else Reach.FAILED_COPIES
            ranked = [each for each in ranked if each.reach != unfit]
        for correction in reversed(ranked[-_MAX_COMPARED:]):
            if copies.cosine(row, rows_of([correction.features])) >= copies.NEAR:
                return correction
        return None

    def _likely(self, sketch: bytes) -> list[Correction]:
        """Those that reach their near copies and whose sketch is like this one, oldest first."""
        if not self._reaching:
            return []
        columns = copies.sketched_columns(sketch)
        hits = [number for column in columns for number in self._by_column.get(column, ())]
        if len(hits) < (needed := copies.shared_needed(len(columns))):
            return []
        numbers = sorted(number for number, shared in Counter(hits).items() if shared >= needed)
        return [self._reaching[number] for number in numbers]
