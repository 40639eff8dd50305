"""The scikit-learn style way from messages to sparse count vectors."""

# Or inspect.signature would fail on the names that only the type checker imports.
from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spamnb import limits
from spamnb.estimators.params import Parameters
from spamnb.estimators.run_columns import RUNS
from spamnb.features.columns import counted
from spamnb.features.cutting import shown_ends
from spamnb.features.fields import TEXT
from spamnb.features.groups import Group
from spamnb.features.hashing import Features, Field
from spamnb.features.messages import Message, as_raw, batches, features_of
from spamnb.raw import Raw
from spamnb.rows import N_FEATURES, offsets

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from spamnb.estimators.counting import CountingNB

# These alphabets join words without spaces, and unlike in Chinese, two characters say little.
_JOINED_WORDS = re.compile(
    "["
    "\u0620-\u065f\u066e-\u06d3"  # Arabic, which joins articles and prepositions to their nouns
    "\u0e00-\u109f"  # Thai, Lao, Tibetan and Myanmar
    "\u1780-\u17ff"  # Khmer
    "]+"
)
_RUN = Field("", Group("runs", RUNS.start, len(RUNS), 1.0))
# The rows "F1 at each run_chars" of benchmarks/estimators.py show the choice.
_RUN_CHARS = 5


class Tokenizer(Parameters):
    """Turns mail, plain text (str) and named fields (a mapping) into feature counts.

    Features are hashed into 2**22 columns, so there is nothing to fit. Of each text part,
    `max_chars` characters are read: two thirds from its start and the rest from its end. In
    plain text in Thai, Lao, Khmer, Myanmar, Tibetan or Arabic script, every `run_chars` letters in
    a row are a feature too, unless that is 0.
    """

    run_chars = 0  # for a pickle of release 0.1.0, whose pipeline was fitted without runs

    def __init__(self, max_chars: int = limits.TEXT_CHARS, run_chars: int = _RUN_CHARS) -> None:
        self.max_chars = max_chars
        self.run_chars = run_chars

    def fit(self, X: Iterable[Message] = (), y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[Message]) -> csr_matrix:
        """A row of counts for each message."""
        from scipy.sparse import csr_matrix

        nothing = np.zeros(0, np.int32)
        pieces = [(nothing, nothing, nothing)]
        for batch in self._batches(X):
            indptr, columns, counts = counted(self._features(batch))
            pieces.append((np.diff(indptr), columns.view(np.int32), counts))
        sizes, columns, counts = map(np.concatenate, zip(*pieces, strict=True))
        return csr_matrix(
            (counts.astype(np.float64), columns, offsets(sizes)), shape=(len(sizes), N_FEATURES)
        )

    def fit_transform(self, X: Iterable[Message], y: object = None) -> csr_matrix:
        return self.transform(X)

    def tokens(self, message: Message) -> list[str]:
        """One message's distinct features as readable text."""
        return list(self._features([as_raw(message)], is_spelled=True).spellings().values())

    def strongest_words(
        self, estimator: CountingNB[Any], messages: Iterable[Message], n: int = 10
    ) -> dict[Any, list[tuple[str, float]]]:
        """For each class, the `n` features of these messages that speak most for it.

        Each comes with the log-odds that a count of 1 gives the class over its nearest rival.
        Columns are hashes, so only words that are in `messages` can be named.
        """
        from spamnb.estimators.counting import CountingNB

        if not isinstance(estimator, CountingNB):
            raise TypeError(
                "expected a MultinomialNB, ComplementNB or BernoulliNB, such as a pipeline's last "
                f"step or one of MixedNB's blocks_, got a {type(estimator).__name__}"
            )
        classes = estimator.classes_.tolist()
        if estimator.n_features_in_ != N_FEATURES:
            raise ValueError("the estimator must have learned Tokenizer's columns and no others")
        if n < 1:
            raise ValueError(f"n must be at least 1, not {n}")
        spellings: dict[int, str] = {}
        for batch in self._batches(messages):
            spellings |= self._features(batch, is_spelled=True).spellings()
        words = list(spellings.values())
        leads = estimator._leads(np.fromiter(spellings, np.int64, len(spellings)))
        return {
            class_: [(words[i], own.item(i)) for i in (-own).argsort(stable=True)[:n] if own[i] > 0]
            for class_, own in zip(classes, leads, strict=True)
        }

    def _features(self, batch: list[Raw], *, is_spelled: bool = False) -> Features:
        features = features_of(batch, self.max_chars, is_spelled=is_spelled)
        for row, raw in enumerate(batch if self.run_chars else ()):
            text = raw.get(TEXT) if isinstance(raw, dict) else raw
            if isinstance(text, str) and not text.isascii():
                for letters in _JOINED_WORDS.findall(shown_ends(text, self.max_chars)):
                    features.runs(row, _RUN, letters, self.run_chars)
        return features

    def _batches(self, X: Iterable[Message]) -> Iterable[list[Any]]:
        if self.max_chars < 1:
            raise ValueError(f"max_chars must be at least 1, not {self.max_chars}")
        if self.run_chars < 0:
            raise ValueError(f"run_chars must be 0 or more, not {self.run_chars}")
        return batches(X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
