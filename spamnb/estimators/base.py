"""What every estimator shares: learning and unlearning rows, predicting, and saving."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from spamnb.estimators import archive
from spamnb.estimators.inputs import (
    Classes,
    NotFittedError,
    SparseMatrix,
    check_non_negative,
    column_names,
    joined_names,
    read_labels,
    read_weights,
    recognisable,
)
from spamnb.estimators.params import Parameters, agree, from_plain, to_plain
from spamnb.rows import Array

NEVER_LEARNED = "Cannot unlearn these rows: they were not learned with these labels and weights."
ROUNDING = 1e-12  # the share of a sum that may be rounding error
_OVERDRAFT = 1e-9  # Wider, since a sum also carries the error of larger values it once had.
_MANY_ROWS = 1000  # With fewer, the number of calls to NumPy matters more than their work.


class Statistics(Protocol):
    """Sums over the learned rows. `classes` holds each row's class number.

    X has been checked by the time it gets here, so only `plan_removal` and `restore` may fail.
    """

    def add(self, X: Any, classes: Array, weights: Array) -> None: ...

    def plan_removal(self, X: Any, classes: Array, weights: Array) -> Callable[[], None]:
        """Check that `add` can be undone, changing nothing. Return the function that undoes it."""

    def absorb(self, other: Self, classes: Array) -> None:
        """Add all of `other`, whose class i is `classes[i]` here."""

    def arrays(self) -> dict[str, Array]:
        """Everything there is to save, in arrays that hold no Python objects."""

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Fill empty statistics from the result of `arrays`."""


def slack(sums: Array) -> Array:
    """How far sums may be out before that counts as a mistake, and not as rounding."""
    allowed: Array = _OVERDRAFT * (sums + 1)
    return allowed


def remainder(sums: Array, removed: Array) -> Array:
    """Subtract from sums that cannot be negative. What is left only by rounding becomes zero."""
    left = sums - removed
    if (left < -slack(sums)).any():
        raise ValueError(NEVER_LEARNED)
    return np.where(left > ROUNDING * sums, left, 0.0)


def _best_classes(joint: Array) -> Array:
    """`joint.argmax(axis=1)`, which would first copy an array that is stored class by class."""
    if joint.flags.c_contiguous or len(joint) < _MANY_ROWS:
        best: Array = joint.argmax(axis=1)
        return best
    highest = joint.max(axis=1)
    best, is_ahead = np.zeros(len(joint), np.intp), np.ones(len(joint), bool)
    for own in joint.T[:-1]:
        is_ahead &= own < highest
        best += is_ahead
    return best


class NaiveBayes[S: Statistics](Parameters, ABC):
    """A variant supplies `_read`, `_new_statistics` and `_log_likelihood`.

    In the basic variants none of the three uses the fitted state, so `MixedNB` can compose them.
    Every update checks all of its input before it changes anything.
    """

    # Whether X may gain columns over time, which then count as zero in all earlier rows.
    _can_grow: ClassVar[bool] = False
    # The estimators that its parameters may hold, and so the only ones that `load` will build.
    _inner_kinds: ClassVar[tuple[type[Parameters], ...]] = ()

    n_features_in_: int
    _classes: Classes
    _class_weights: Array
    _names: Array | None
    _statistics: S

    @abstractmethod
    def _read(self, X: Any) -> Any:
        """Check X and convert it to whatever the statistics take. The result has a `shape`."""

    @abstractmethod
    def _new_statistics(self, n_classes: int, n_features: int) -> S:
        """Statistics that have seen no rows."""

    @abstractmethod
    def _log_likelihood(self, statistics: S, X: Any) -> Array:
        """log P(row | class) in a new array shaped (rows, classes). It may be -inf, but not NaN."""

    def _read_first(self, X: Any) -> Any:
        """`_read` for the rows that start an estimator, if those settle how later rows are read."""
        return self._read(X)

    def _check_parameters(self) -> None:  # noqa: B027
        """Raise ValueError if a constructor argument is unusable."""

    def _given_prior(self, n_classes: int) -> Any:
        """The probability of each class, or None to learn them."""
        return None

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn these rows."""
        rows, labels, weights = self._read_batch(X, y, sample_weight, first=True)
        if not weights.any():
            raise ValueError("Every sample weight is zero, so there is nothing to learn.")
        self._start(Classes(labels), rows.shape[1], column_names(X))
        self._add(rows, self._classes.numbers(labels), weights)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows too. New labels may come at any time, or be declared in `classes`."""
        first = not self.__sklearn_is_fitted__()
        rows, labels, weights = self._read_batch(X, y, sample_weight, first=first)
        declared = () if classes is None else (np.ravel(classes),)
        width = rows.shape[1]
        if first:
            self._start(Classes(labels, *declared), width, column_names(X))
        names = self._check_columns(X, width, wider=True)
        numbers = self._classes.find(labels)
        if numbers is None or (declared and self._classes.find(*declared) is None):
            self._include(labels, *declared)
            numbers = self._classes.numbers(labels)
        self._add(rows, numbers, weights)
        self._set_columns(width, names)
        return self

    def unlearn(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undo `partial_fit`. Classes and columns stay, even if nothing is left in them."""
        self._check_fitted()
        rows, labels, weights = self._read_batch(X, y, sample_weight)
        self._check_columns(X, rows.shape[1], narrower=True)
        numbers = self._classes.numbers(labels)
        left = remainder(self._class_weights, np.bincount(numbers, weights, len(self._classes)))
        remove = self._statistics.plan_removal(rows, numbers, weights)
        remove()
        self._class_weights = left
        return self

    def merge(self, other: Self) -> Self:
        """Also learn everything that `other` has learned. `other` does not change."""
        self._check_mergeable(other)
        if not other.__sklearn_is_fitted__():
            return self
        width = other.n_features_in_
        if not self.__sklearn_is_fitted__():
            self._start(other._classes, width, other._names)
        self._check_width(width, wider=True, narrower=True)
        names = joined_names(self._names, other._names)
        self._include(other.classes_)
        numbers = self._classes.numbers(other.classes_)
        self._statistics.absorb(other._statistics, numbers)
        self._class_weights[numbers] += other._class_weights
        self._set_columns(width, names)
        return self

    def _read_batch(
        self, X: Any, y: Any, sample_weight: Any, *, first: bool = False
    ) -> tuple[Any, Array, Array]:
        self._check_parameters()
        rows = self._read_first(X) if first else self._read(X)
        n_rows = rows.shape[0]
        return rows, read_labels(y, n_rows), read_weights(sample_weight, n_rows)

    def _start(self, classes: Classes, n_features: int, names: Array | None) -> None:
        self._checked_prior(len(classes))
        self._statistics = self._new_statistics(len(classes), n_features)
        self._classes = classes
        self._class_weights = np.zeros(len(classes))
        self.n_features_in_ = n_features
        self._names = names

    def _include(self, *labels: Array) -> None:
        """Make room for any new classes among the labels."""
        classes = Classes(self._classes.labels, *labels)
        if len(classes) > len(self._classes):
            statistics, weights = self._statistics, self._class_weights
            numbers = classes.numbers(self._classes.labels)
            self._start(classes, self.n_features_in_, self._names)
            self._statistics.absorb(statistics, numbers)
            self._class_weights[numbers] = weights

    def _add(self, rows: Any, numbers: Array, weights: Array) -> None:
        self._statistics.add(rows, numbers, weights)
        np.add.at(self._class_weights, numbers, weights)

    def _set_columns(self, width: int, names: Array | None) -> None:
        if width > self.n_features_in_:
            self.n_features_in_ = width
            self._names = names if names is not None and len(names) == width else None

    # Predicting

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(row, class), shaped (rows, classes).

        Sparse rows may have more columns than a growing vocabulary has yet. Those are left out.
        """
        self._check_fitted()
        rows = self._read(X)
        self._check_columns(X, rows.shape[1], wider=isinstance(rows, SparseMatrix))
        if rows.shape[1] > self.n_features_in_:
            rows = rows.only(rows.indices < self.n_features_in_, self.n_features_in_)
        joint = self._log_likelihood(self._statistics, rows)
        joint += self._log_prior()
        return joint

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        _, best = self._possible_joint(X)
        return self._classes.labels.take(best)

    def predict_proba(self, X: Any) -> Array:
        """P(class | row), shaped (rows, classes)."""
        odds = np.exp(self._log_odds_against_best(X))
        odds /= np.add.reduce(odds, axis=1, keepdims=True)
        return odds

    def predict_log_proba(self, X: Any) -> Array:
        """log P(class | row), shaped (rows, classes)."""
        log_odds = self._log_odds_against_best(X)
        log_odds -= np.log(np.add.reduce(np.exp(log_odds), axis=1, keepdims=True))
        return log_odds

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are predicted correctly."""
        predicted = self.predict(X)
        correct = predicted == read_labels(y, len(predicted))
        return float(np.average(correct, weights=read_weights(sample_weight, len(predicted))))

    def _possible_joint(self, X: Any) -> tuple[Array, Array]:
        """The joint log-probabilities and best classes. A row no class allows gets the prior."""
        joint = self.predict_joint_log_proba(X)
        flat = joint.ravel("K")
        if flat.item(flat.argmin()) == -math.inf:
            joint[np.isneginf(joint).all(axis=1)] = self._log_prior()
        return joint, _best_classes(joint)

    def _log_odds_against_best(self, X: Any) -> Array:
        joint, best = self._possible_joint(X)
        if len(joint) == 1:
            joint -= joint.item(best.item())
        else:
            joint -= np.take_along_axis(joint, best[:, None], axis=1)
        return joint

    def _log_prior(self) -> Array:
        # In plain Python, which is quicker for a few classes and does not warn about log(0).
        given = self._checked_prior(len(self._class_weights))
        weights = (self._class_weights if given is None else given).tolist()
        total = sum(weights) if given is None else 1.0
        if not total:
            weights, total = [1.0] * len(weights), len(weights)
        return np.array([math.log(weight / total) if weight else -math.inf for weight in weights])

    # Fitted attributes

    @property
    def classes_(self) -> Array:
        self._check_fitted()
        return self._classes.labels

    @property
    def class_count_(self) -> Array:
        """The sum of each class's sample weights."""
        self._check_fitted()
        return self._class_weights.copy()

    @property
    def class_log_prior_(self) -> Array:
        self._check_fitted()
        return self._log_prior()

    @property
    def feature_names_in_(self) -> Array:
        self._check_fitted()
        if self._names is None:
            raise AttributeError("feature_names_in_ exists only when all columns have had names.")
        return self._names

    # Saving

    def save(self, path: archive.FilePath) -> None:
        """Write the parameters and all that has been learned to a file that `load` reads."""
        self._check_fitted()
        arrays = {
            "classes": self._classes.labels,
            "class_weights": self._class_weights,
            "n_features": np.array(self.n_features_in_),
            **self._statistics.arrays(),
        }
        if self._names is not None:
            arrays["names"] = self._names.astype(str)
        params = {name: to_plain(value) for name, value in self.get_params().items()}
        archive.write(path, type(self).__name__, params, arrays)

    @classmethod
    def load(cls, path: archive.FilePath) -> Self:
        with archive.read(path, cls.__name__) as (params, arrays):
            saved = {name: from_plain(params[name], cls._inner_kinds) for name in params}
            estimator = cls._from_saved(saved)
            estimator._check_parameters()
            names = arrays["names"].astype(object) if "names" in arrays else None
            estimator._start(Classes(arrays["classes"]), int(arrays["n_features"]), names)
            estimator._class_weights[:] = arrays["class_weights"]
            estimator._statistics.restore(arrays)
        return estimator

    # Checks

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise recognisable(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first."
            )

    def _check_mergeable(self, other: Self) -> None:
        if type(other) is not type(self):
            raise TypeError(f"Cannot merge a {type(other).__name__} into a {type(self).__name__}.")
        self._check_parameters()
        own, others = self.get_params(), other.get_params()
        if differing := [name for name in own if not agree(name, own[name], others[name])]:
            raise ValueError(f"Cannot merge estimators that differ in {', '.join(differing)}.")

    def _check_columns(
        self, X: Any, width: int, *, wider: bool = False, narrower: bool = False
    ) -> Array | None:
        """Check X's columns against the known ones, and return the names of them all."""
        if width != self.n_features_in_:
            self._check_width(width, wider=wider, narrower=narrower)
        return None if self._names is None else joined_names(self._names, column_names(X))

    def _check_width(self, width: int, *, wider: bool, narrower: bool) -> None:
        allowed = self._can_grow and (wider if width > self.n_features_in_ else narrower)
        if width != self.n_features_in_ and not allowed:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _checked_prior(self, n_classes: int) -> Array | None:
        given = self._given_prior(n_classes)
        if given is None:
            return None
        prior = np.asarray(given, np.float64)
        if prior.shape != (n_classes,):
            raise ValueError(
                f"Number of priors must match number of classes: got {prior.size} for {n_classes}. "
                "Classes that have no rows yet can be declared with partial_fit(classes=...)."
            )
        check_non_negative(prior, "priors")
        if not any(prior.tolist()):
            raise ValueError("At least one prior must be above zero.")
        return prior

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_statistics")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
        tags.target_tags.required = True
        return tags
