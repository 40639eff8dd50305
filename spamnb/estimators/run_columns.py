"""The columns in which `Tokenizer` counts runs of letters, and doing without them.

An estimator that learned texts before there were runs must go on leaving them out. Otherwise its
predictions would shift, and runs would speak for whichever class happened to learn them first.
"""

from collections.abc import Mapping

import numpy as np

from spamnb.rows import N_FEATURES, Array

_STEP = N_FEATURES // 32
# Mail's markup is counted here too, which plain text does not have.
RUNS = range(28 * _STEP, 30 * _STEP)
# The last column of a text without runs is that of its length.
_LENGTHS = range(16 * _STEP, 24 * _STEP)
# X may have this many other columns stacked in front of Tokenizer's. The remainders below allow
# for several Tokenizers side by side.
_SHIFT = _STEP


def are_texts_without_runs(columns: Array, width: int) -> bool:
    """Whether the columns that an estimator has counts in are those of such texts."""
    last = (columns % N_FEATURES).max(initial=0)
    return width >= N_FEATURES and bool(_LENGTHS.start <= last < _LENGTHS.stop + _SHIFT)


def is_no_run(columns: Array) -> Array:
    own = columns % N_FEATURES
    outside: Array = (own < RUNS.start) | (own >= RUNS.stop + _SHIFT)
    return outside


def without_runs(sums: Mapping[str, Array]) -> dict[str, Array]:
    """From one result of `CountStatistics.arrays` to another."""
    kept = is_no_run(sums["columns"])
    counts = sums["counts"][:, kept]
    totals = sums["totals"] if kept.all() else np.add.reduce(counts, axis=1)
    return {**sums, "columns": sums["columns"][kept], "counts": counts, "totals": totals}
