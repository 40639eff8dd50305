"""Set the cut-offs from the user's own mail and their tolerance of good mail in Junk."""

import math

import numpy as np

from spamnb.filtering.update import Update
from spamnb.rows import Array
from spamnb.store.ledger import HAM, SPAM, State

# With fewer messages of either class, every verdict is `unsure`.
MIN_MESSAGES = 10
_SAMPLE = {HAM: 1000, SPAM: 250}
_PAGE = 50


def is_due(state: State) -> bool:
    """Tuning scores many messages, so it waits until the model can have changed a little."""
    return state.learned_since_tuning >= min(min(state.ham, state.spam) // 10, 100)


def tune(update: Update) -> None:
    state = update.state
    ham_below, spam_above = -math.inf, math.inf
    if min(state.ham, state.spam) >= MIN_MESSAGES:
        ham, spam = _unseen_scores(update, HAM), _unseen_scores(update, SPAM)
        if min(len(ham), len(spam)) >= MIN_MESSAGES:
            ham_below, spam_above = cutoffs(ham, spam, state.false_positive_rate)
    update.state = state._replace(
        ham_below=ham_below, spam_above=spam_above, learned_since_tuning=0
    )


def cutoffs(ham: Array, spam: Array, false_positive_rate: float) -> tuple[float, float]:
    tail = max(5, len(ham) // 10)
    start = ham[-tail - 1]
    scale = ham[-tail:].mean() - start
    spam_above = max(0.0, float(start + scale * math.log(tail / len(ham) / false_positive_rate)))
    return 0.0, spam_above


def describe(state: State) -> dict[str, object]:
    """The tolerance and cut-offs, and what the model still lacks, for `stats`."""
    counts = {"ham": state.ham, "spam": state.spam}
    lacking = [
        f"{MIN_MESSAGES - n} more {label}" for label, n in counts.items() if n < MIN_MESSAGES
    ]
    is_ready = math.isfinite(state.spam_above)
    return {
        "false_positive_rate": state.false_positive_rate,
        "ham_below": state.ham_below if is_ready else None,
        "spam_above": state.spam_above if is_ready else None,
        "lacking": None if is_ready else f"learn {' and '.join(lacking) or 'more mail'}",
    }


def _unseen_scores(update: Update, label: int) -> Array:
    """Sorted scores of recent messages, each as if the model had never learned it."""
    entries = update.ledger.newest(label, _SAMPLE[label])
    pages = (entries[start : start + _PAGE] for start in range(0, len(entries), _PAGE))
    return np.sort(np.concatenate([[], *(update.scorer.left_out_scores(p, label) for p in pages)]))
