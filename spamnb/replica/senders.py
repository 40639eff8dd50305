"""What one owner knows of senders, in two arrays that take 9 bytes for each key."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np


class Senders:
    """It never changes, so a part that is loaded again can keep it."""

    def __init__(self, version: int = 0) -> None:
        self.version = version
        self.facts = 0  # all that hold of any key
        self._keys, self._facts = memoryview(b""), b""

    @property
    def nbytes(self) -> int:
        return 9 * len(self._facts)

    def facts_of(self, key: int) -> int:
        i = bisect_left(self._keys, key)
        return self._facts[i] if i < len(self._facts) and self._keys[i] == key else 0

    def plus(self, rows: Sequence[tuple[int, int]], version: int) -> Senders:
        added = np.array(rows, np.int64).reshape(-1, 2)
        keys = np.concatenate([np.frombuffer(self._keys, np.int64), added[:, 0]])
        facts = np.concatenate([np.frombuffer(self._facts, np.uint8), added[:, 1].astype(np.uint8)])
        result = Senders(version)
        if len(keys):
            order = keys.argsort(kind="stable")  # which is quick when most are in order
            keys, facts = keys[order], facts[order]
            firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
            result._keys = keys[firsts].data
            result._facts = np.bitwise_or.reduceat(facts, firsts).tobytes()
            result.facts = int(np.bitwise_or.reduce(facts))
        return result


NOBODY = Senders()
