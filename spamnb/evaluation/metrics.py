"""How well scores rank spam above ham."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_Z_95 = 1.959964


def roc_error(is_spam: ArrayLike, scores: ArrayLike) -> float:
    """(1-ROCA)%: the per cent of ham-spam pairs in the wrong order. Ties count half."""
    ham, spam = _sorted_classes(is_spam, scores)
    return 100 * float(_share_below(spam, ham).mean())


def roc_error_interval(is_spam: ArrayLike, scores: ArrayLike) -> tuple[float, float] | None:
    """A 95% confidence interval for `roc_error`, or None where the scores show no variance."""
    ham, spam = _sorted_classes(is_spam, scores)
    if min(len(ham), len(spam)) < 2:
        return None
    # DeLong's variance, taken to the logit scale because the error lies so close to 0.
    by_ham, by_spam = _share_below(spam, ham), _share_below(ham, spam)
    variance = by_ham.var(ddof=1) / len(ham) + by_spam.var(ddof=1) / len(spam)
    if variance == 0:
        return None
    error = float(by_ham.mean())
    odds = error / (1 - error)
    factor = math.exp(_Z_95 * math.sqrt(variance) / (error * (1 - error)))
    return 100 * odds / (odds + factor), 100 * odds / (odds + 1 / factor)


def roc_curve(is_spam: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """The shares of ham junked and of spam missed, as the cut-off falls past every score."""
    ham, spam = _sorted_classes(is_spam, scores)
    cutoffs = np.append(np.inf, np.union1d(ham, spam)[::-1])
    return 1 - ham.searchsorted(cutoffs) / len(ham), spam.searchsorted(cutoffs) / len(spam)


def _sorted_classes(is_spam: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    mask, values = np.asarray(is_spam, dtype=bool), np.asarray(scores, dtype=float)
    if mask.all() or not mask.any():
        raise ValueError("ranking needs both ham and spam")
    return np.sort(values[~mask]), np.sort(values[mask])


def _share_below(ordered: Floats, values: Floats) -> Floats:
    """For each value, the share of `ordered` that lies below it. Ties count half."""
    twice = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return twice / (2 * len(ordered))
