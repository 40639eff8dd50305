"""How each kind of naive Bayes is fed. The ledger's weights suit both."""

import numpy as np

from spamnb.features.columns import weigh
from spamnb.filtering.vocabulary import N_PLACES
from spamnb.models.counts import BernoulliTable, CountTable, MultinomialTable
from spamnb.rows import Array, Rows


class Multinomial:
    needs_whole_table = False
    count_per_weight = 1.0

    def new_table(self) -> CountTable:
        return MultinomialTable(2, N_PLACES)

    def rows(self, indptr: Array, columns: Array) -> Rows:
        return weigh(indptr, columns)

    def scaled(self, scores: Array, rows: Rows) -> Array:
        return scores


class Bernoulli:
    needs_whole_table = True  # absent features count too
    count_per_weight = 1 / 16  # about the value that a feature has in the multinomial model

    def new_table(self) -> CountTable:
        table = BernoulliTable(2, N_PLACES)
        # Laplace smoothing alone expects half of all columns in every message, and the millions
        # that are absent would outvote the words. Empty documents say that features are rare.
        table.documents += N_PLACES
        return table

    def rows(self, indptr: Array, columns: Array) -> Rows:
        return Rows(indptr, columns, np.ones(len(columns)))

    def scaled(self, scores: Array, rows: Rows) -> Array:
        # Features are far from independent, so the plain sum is much too sure of itself.
        scaled: Array = scores / np.sqrt(np.maximum(np.diff(rows.indptr), 1))
        return scaled


Kind = Multinomial | Bernoulli
KINDS: dict[str, Kind] = {"multinomial": Multinomial(), "bernoulli": Bernoulli()}
