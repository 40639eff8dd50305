"""The estimators that count features: multinomial, complement and Bernoulli."""

from abc import abstractmethod
from typing import Any

import numpy as np

from spamnb.counts.tables import BernoulliTable, ComplementTable, MultinomialTable
from spamnb.estimators.base import NaiveBayes
from spamnb.estimators.count_statistics import BernoulliStatistics, CountStatistics
from spamnb.estimators.inputs import (
    Matrix,
    SparseMatrix,
    check_finite,
    check_non_negative,
    read_matrix,
    values_of,
)
from spamnb.estimators.params import (
    LAPLACE_ALPHA,
    check_non_negative_number,
    check_smoothing,
    stated_prior,
)
from spamnb.rows import N_FEATURES, Array

# Most of a text's words and pairs of words occur once, so an alpha of 1 would outweigh the counts.
# The rows "F1 at each alpha" of benchmarks/estimators.py show the choice.
_TEXT_ALPHA = 0.03
_UNFORCED_ALPHA = 1e-10  # scikit-learn's floor when force_alpha is off
# Stands in for alpha = 0. It vanishes beside any real count, yet keeps every logarithm finite.
_VANISHING_ALPHA = 1e-100


class CountingNB[C: CountStatistics[Any]](NaiveBayes[C]):
    """Smoothing and a linear boundary. A variant names its table and what alpha=0 rules out."""

    _can_grow = True

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        vocabulary: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.vocabulary = vocabulary

    @abstractmethod
    def _impossible(self, statistics: C, X: Matrix) -> Array:
        """Where the unsmoothed P(row | class) is zero, shaped (rows, classes)."""

    def _read(self, X: Any) -> Matrix:
        counts = read_matrix(X)
        check_non_negative(values_of(counts), "X")
        return counts

    def _check_parameters(self) -> None:
        check_smoothing(self.alpha, self.vocabulary)

    def _given_prior(self, n_classes: int) -> Any:
        return stated_prior(self.class_prior, self.fit_prior, n_classes)

    def _seen_only(self, width: int) -> bool:
        # Its width is the one mark of Tokenizer's output that outlasts slicing, stacking and
        # transformers. A vocabulary that was fitted and is as wide has no unseen columns anyway.
        return width >= N_FEATURES if self.vocabulary == "auto" else self.vocabulary == "seen"

    def _smooth(self, statistics: C) -> None:
        self._check_parameters()
        seen_only = self._seen_only(statistics.width)
        if isinstance(self.alpha, str):
            alpha = _TEXT_ALPHA if seen_only else LAPLACE_ALPHA
        else:
            floor = _VANISHING_ALPHA if self.force_alpha else _UNFORCED_ALPHA
            alpha = max(float(self.alpha), floor)
        statistics.smooth(alpha, seen_only)

    def _log_likelihood(self, statistics: C, X: Matrix) -> Array:
        self._smooth(statistics)
        likelihood = statistics.log_likelihood(X)
        if self.alpha == 0 and self.force_alpha:
            likelihood[self._impossible(statistics, X)] = -np.inf
        return likelihood

    def _smoothed(self) -> C:
        self._check_fitted()
        self._smooth(self._statistics)
        return self._statistics

    def _scaled(self, statistics: C, by_class: Array) -> Array:
        """Slopes as the variant uses them, given those of its table."""
        return by_class

    def _table_slopes(self) -> Array:
        statistics = self._smoothed()
        return self._scaled(statistics, statistics.table_slopes())

    def _leads(self, columns: Array) -> Array:
        """How far each column moves a row towards each class, against the class's nearest rival."""
        statistics = self._smoothed()
        slopes = self._scaled(statistics, statistics.column_slopes(columns))
        best_two = np.sort(slopes, axis=0)[-2:]
        leads: Array = slopes - np.where(slopes == best_two[-1], best_two[0], best_two[-1])
        return leads

    @property
    def feature_count_(self) -> Array:
        """The weighted sum of each feature in each class, shaped (classes, features)."""
        self._check_fitted()
        return self._statistics.by_column(self._statistics.table.used_counts)

    @property
    def feature_log_prob_(self) -> Array:
        """log P(feature | class), shaped (classes, features)."""
        slopes = self._table_slopes()
        return self._statistics.by_column(slopes)

    @property
    def coef_(self) -> Array:
        """The weights of the decision boundary, `X @ coef_.T + intercept_`.

        With two classes that is one column, the log-odds of the second class. Otherwise it is the
        joint log-probability of each class. For BernoulliNB, X is the binarized input.
        """
        slopes = _boundary(self._table_slopes())
        return self._statistics.weights_by_column(slopes)

    @property
    def intercept_(self) -> Array:
        """The constant term of the decision boundary. See `coef_`."""
        return _boundary(self._smoothed().table.baseline() + self._log_prior())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = not isinstance(self, BernoulliNB)
        tags.classifier_tags.poor_score = True  # scikit-learn's trial data are not counts.
        return tags


def _boundary(by_class: Array) -> Array:
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class


class MultinomialNB(CountingNB[CountStatistics[MultinomialTable]]):
    """Naive Bayes for counts, or for any other values that are not negative.

    `alpha` is added to the count of every feature in the vocabulary; with `force_alpha` off it is
    at least 1e-10. The `vocabulary` is "all" the columns, as in scikit-learn, or those "seen" so
    far, and then other columns are left out. By default it is "seen" for a matrix as wide as
    `Tokenizer`'s, and `alpha` is 0.03 for "seen" and 1 for "all". The prior is `class_prior` if
    that is given, else learned if `fit_prior` is on, else uniform.

    >>> estimator = MultinomialNB().partial_fit([[3, 0], [0, 2]], ["ham", "spam"])
    >>> estimator.predict([[0, 1]]).tolist()
    ['spam']
    """

    def _new_statistics(self, n_classes: int, n_features: int) -> CountStatistics[MultinomialTable]:
        packed = self._seen_only(n_features)
        return CountStatistics(MultinomialTable, n_classes, n_features, packed=packed)

    def _impossible(self, statistics: CountStatistics[MultinomialTable], X: Matrix) -> Array:
        # A class with no counts rules nothing out: for every alpha, its features are uniform.
        impossible: Array = statistics.has_unseen(X) & (statistics.table.totals > 0)
        return impossible


class ComplementNB(CountingNB[CountStatistics[ComplementTable]]):
    """Chooses the class whose rivals, taken together, fit a row worst. It suits uneven classes.

    As in scikit-learn, the prior takes no part in predictions, and `norm` scales each class's
    weights to add up to 1. The other parameters are those of `MultinomialNB`.

    >>> estimator = ComplementNB().partial_fit([[3, 0], [0, 2]], ["ham", "spam"])
    >>> estimator.predict([[0, 1]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        vocabulary: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm
        self.vocabulary = vocabulary

    def _new_statistics(self, n_classes: int, n_features: int) -> CountStatistics[ComplementTable]:
        packed = self._seen_only(n_features)
        return CountStatistics(ComplementTable, n_classes, n_features, packed=packed)

    def _impossible(self, statistics: CountStatistics[ComplementTable], X: Matrix) -> Array:
        # A feature that no rival has had makes a class very likely, and none rules it out.
        return np.zeros((X.shape[0], len(statistics.table.counts)), bool)

    def _log_likelihood(self, statistics: CountStatistics[ComplementTable], X: Matrix) -> Array:
        return self._scaled(statistics, super()._log_likelihood(statistics, X).T).T

    def _scaled(self, statistics: CountStatistics[ComplementTable], by_class: Array) -> Array:
        if not self.norm:
            return by_class
        sums = statistics.slope_sums()
        scaled: Array = by_class / np.where(sums > 0, sums, 1.0)[:, None]
        return scaled

    def _log_prior(self) -> Array:
        n_classes = len(self._classes)
        return super()._log_prior() if n_classes == 1 else np.zeros(n_classes)

    @property
    def class_log_prior_(self) -> Array:
        self._check_fitted()
        return super()._log_prior()

    @property
    def feature_all_(self) -> Array:
        """The weighted sum of each feature over all classes."""
        self._check_fitted()
        sums = self._statistics.table.used_counts.sum(axis=0, keepdims=True)
        return self._statistics.by_column(sums).ravel()


class BernoulliNB(CountingNB[BernoulliStatistics]):
    """Naive Bayes for features that are either there or not. Absence is evidence too.

    A value above `binarize` counts as present. With `binarize=None`, values must already lie
    between 0 and 1. The other parameters are those of `MultinomialNB`.

    >>> estimator = BernoulliNB().partial_fit([[1, 1], [0, 1]], ["ham", "spam"])
    >>> estimator.predict([[0, 5]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        vocabulary: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.vocabulary = vocabulary

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.binarize is not None:
            check_non_negative_number(self.binarize, "binarize")

    def _read(self, X: Any) -> Matrix:
        matrix = read_matrix(X, sum_duplicates=True)
        values = values_of(matrix)
        if self.binarize is None:
            check_non_negative(values, "X")
            if values.max(initial=0) > 1:
                raise ValueError("With binarize=None, the values of X must lie between 0 and 1.")
            return matrix
        check_finite(values, "X")
        if isinstance(matrix, SparseMatrix):
            return matrix.with_data((values > self.binarize).astype(np.float64))
        return matrix > self.binarize

    def _new_statistics(self, n_classes: int, n_features: int) -> BernoulliStatistics:
        packed = self._seen_only(n_features)
        return BernoulliStatistics(BernoulliTable, n_classes, n_features, packed=packed)

    def _impossible(self, statistics: BernoulliStatistics, X: Matrix) -> Array:
        # A class with no rows rules nothing out: for every alpha, each feature is a coin toss.
        contradicted = statistics.has_unseen(X) | statistics.lacks_constant(X)
        impossible: Array = contradicted & (statistics.table.documents > 0)
        return impossible

    @property
    def feature_log_prob_(self) -> Array:
        """log P(feature is present | class), shaped (classes, features)."""
        log_odds = self._table_slopes()
        return self._statistics.by_column(-np.logaddexp(0, -log_odds))
