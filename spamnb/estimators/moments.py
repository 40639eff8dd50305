"""Weighted means and variances that can be added and subtracted without losing their digits.

Squares are always taken about a mean, never about zero, so a large offset costs no accuracy.
"""

from typing import NamedTuple

import numpy as np

from spamnb.estimators.base import ROUNDING, remainder
from spamnb.rows import Array

_CHUNK = 2**16  # This many values stay in the processor's cache over several passes.
_PRECISION = 1e-14  # the share of its operands by which a subtraction of squares may be out
_BEYOND_DOUBT = 1e5  # A result that is out by this many times its noise is not due to rounding.


class Moments(NamedTuple):
    """Arrays of one shape, with a cell for each group of values. An empty cell is all zeros."""

    weights: Array
    means: Array
    squares: Array  # the weighted sum of squared distances from the mean
    noise: Array  # the rounding error that removals may have left in `squares`

    @classmethod
    def empty(cls, *shape: int) -> Moments:
        return cls(*np.zeros((len(cls._fields), *shape)))

    def plus(self, other: Moments) -> Moments:
        weights = self.weights + other.weights
        gap = other.means - self.means
        step = gap * _ratio(other.weights, weights)
        squares = self.squares + other.squares + gap * step * self.weights
        return Moments(weights, self.means + step, squares, self.noise + other.noise)

    def minus(self, part: Moments) -> tuple[Moments, bool]:
        """What is left without `part`, and whether `part` can really have been a part."""
        weights = remainder(self.weights, np.minimum(part.weights, self.weights))
        occupied = weights > 0
        gap = self.means - part.means
        step = gap * _ratio(part.weights, weights)
        # Where nothing is left the means must agree, so any gap counts as overdrawn squares.
        leverage = self.weights * np.abs(np.where(occupied, step, gap))
        squares = self.squares - part.squares - leverage * np.abs(gap)
        noise = self.noise + _PRECISION * (self.squares + leverage * np.abs(self.means))
        unexplained = np.where(occupied, -squares, np.abs(squares))
        left = Moments(
            weights,
            (self.means + step) * occupied,
            np.where(occupied & (squares > noise), squares, 0.0),
            noise * occupied,
        )
        return left, not (unexplained > _BEYOND_DOUBT * noise).any()

    def pooled(self) -> Moments:
        """The moments of all the groups along the first axis together."""
        weights = self.weights.sum(axis=0)
        # Measuring from one group's mean keeps a constant column exactly constant.
        origin = self.means[self.weights.argmax(axis=0), np.arange(len(weights))]
        means = origin + _ratio((self.weights * (self.means - origin)).sum(axis=0), weights)
        squares = self.squares + self.weights * (self.means - means) ** 2
        return Moments(weights, means, squares.sum(axis=0), self.noise.sum(axis=0))

    def variances(self, ddof: float = 0) -> Array:
        """Weights count as repeated rows. A cell too light to give up `ddof` of them keeps all."""
        divisors = self.weights - ddof
        enough = divisors > ROUNDING * self.weights
        return _ratio(self.squares, np.where(enough, divisors, self.weights))


def moments_by_class(X: Array, classes: Array, weights: Array, n_classes: int) -> Moments:
    """The moments of X's columns, shaped (classes, features). NaN values are left out."""
    table = np.zeros((len(Moments._fields), n_classes, X.shape[1]))
    # NumPy sorts narrow integers in linear time.
    order = classes.astype(np.min_scalar_type(n_classes)).argsort(kind="stable")
    step, end = rows_per_chunk(X), 0
    for class_, size in enumerate(np.bincount(classes).tolist()):
        members, end = order[end : end + size], end + size
        total = None
        for start in range(0, size, step):
            rows = members[start : start + step]
            chunk = _column_moments(X[rows].astype(np.float64, copy=False), weights.take(rows))
            total = chunk if total is None else total.plus(chunk)
        if total is not None:
            table[:, class_] = total
    return Moments(*table)


def rows_per_chunk(X: Array) -> int:
    # At least 16, or a wide X would spend its time on the work that is done once a chunk.
    return max(16, _CHUNK // int(X.shape[1]))


def _column_moments(block: Array, weights: Array) -> Moments:
    """Overwrites `block`."""
    missing = np.isnan(block)
    has_gaps = missing.any()
    if has_gaps:
        block[missing] = 0.0
    totals = weights @ ~missing if has_gaps else np.full(block.shape[1], weights.sum())
    rough_means = _ratio(weights @ block, totals)
    block -= rough_means
    if has_gaps:
        block[missing] = 0.0
    # The second pass finds the rounding error of the first.
    correction = _ratio(weights @ block, totals)
    block *= block
    rough_squares = weights @ block
    squares = rough_squares - totals * correction**2
    squares[squares <= ROUNDING * rough_squares] = 0.0
    return Moments(totals, rough_means + correction, squares, np.zeros(len(totals)))


def _ratio(amounts: Array, weights: Array) -> Array:
    """`amounts / weights`, and zero where there is no weight."""
    ratio: Array = np.divide(amounts, weights, out=np.zeros(weights.shape), where=weights > 0)
    return ratio
