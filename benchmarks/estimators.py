"""The estimators and the tokenizer beside scikit-learn and river, in one process."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from river import naive_bayes as river_bayes
from scipy import sparse
from sklearn import naive_bayes as sklearn_bayes
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import precision_score, recall_score

import spamnb
from benchmarks import inputs
from benchmarks.harness import Row, Run, best_of, speed_row

VOCABULARY = 2**20
WORDS_PER_ROW = 100
ROWS_BEFORE_STREAM = 1000
STREAMED_ROWS = 200
STREAMED_ROWS_FOR_SKLEARN = 10  # Its time for a row does not depend on what it has learned.
BATCH_ROWS = {"small": 200, "large": 100_000}
MIXED_ROWS = 500_000
MIXED_COLUMNS = {"gaussian": list(range(20)), "bernoulli": list(range(20, 40))}
SHORTEST_TIMING = 0.02  # seconds

Data = tuple[Any, np.ndarray]


def rows(run: Run) -> Iterator[Row]:
    for section in streaming, batches, tokenizing, mixed:
        yield from section(run)


def streaming(run: Run) -> Iterator[Row]:
    for name in "MultinomialNB", "BernoulliNB":
        job = f"{name}: predict, then learn, one row of 2^20 features"
        if not run.wants(job):
            continue
        X, y = words(ROWS_BEFORE_STREAM + STREAMED_ROWS, VOCABULARY)
        ours, sklearn, river = best_of(
            run.repeat,
            partial(stream, getattr(spamnb, name), X, y, STREAMED_ROWS),
            partial(stream, getattr(sklearn_bayes, name), X, y, STREAMED_ROWS_FOR_SKLEARN),
            river_stream(getattr(river_bayes, name), X, y),
        )
        yield speed_row(f"{job}, against scikit-learn", ours, sklearn, 50)
        yield speed_row(f"{job}, against river", ours, river, 5)


def stream(kind: type, X: Any, y: np.ndarray, n_rows: int) -> float:
    """Seconds for each row, once the model has learned the rows before the stream."""
    first = ROWS_BEFORE_STREAM
    model = kind().fit(X[:first], y[:first])
    arrivals = [(X[i : i + 1], y[i : i + 1]) for i in range(first, first + n_rows)]
    start = time.perf_counter()
    for row, label in arrivals:
        model.predict(row)
        model.partial_fit(row, label)
    return (time.perf_counter() - start) / n_rows


def river_stream(kind: type, X: Any, y: np.ndarray) -> Callable[[], float]:
    """A timer like `stream`, on the same rows as dicts. It stops early once it has run a while."""
    counts = [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X]
    examples = list(zip(counts, y.tolist(), strict=True))

    def timer() -> float:
        model = kind()
        for row, label in examples[:ROWS_BEFORE_STREAM]:
            model.learn_one(row, label)
        start, n_rows = time.perf_counter(), 0
        for row, label in examples[ROWS_BEFORE_STREAM:]:
            model.predict_one(row)
            model.learn_one(row, label)
            n_rows += 1
            if time.perf_counter() - start > 0.5:  # Its Bernoulli model walks the vocabulary.
                break
        return (time.perf_counter() - start) / n_rows

    return timer


def batches(run: Run) -> Iterator[Row]:
    cases = [
        ("MultinomialNB", "sparse", words),
        ("MultinomialNB", "dense", codes),
        ("BernoulliNB", "sparse", words),
        ("BernoulliNB", "dense", codes),
        ("GaussianNB", "dense", measurements),
        ("CategoricalNB", "dense", codes),
        ("MixedNB", "dense", rare_positives),
    ]
    for name, layout, generate in cases:
        for size, n_rows in BATCH_ROWS.items():
            job = f"{name}, {size}: {n_rows:,} {layout} rows"
            if run.wants(job):
                yield from fit_and_predict(run, job, *rivals(name), *generate(n_rows))


def rivals(name: str) -> tuple[Any, Any]:
    if name == "MixedNB":
        return spamnb.MixedNB(columns=MIXED_COLUMNS), GaussianAndBernoulli()
    return getattr(spamnb, name)(), getattr(sklearn_bayes, name)()


def fit_and_predict(run: Run, job: str, ours: Any, peer: Any, X: Any, y: Any) -> Iterator[Row]:
    for method, arguments in ("fit", (X, y)), ("predict", (X,)):
        calls = (partial(getattr(model, method), *arguments) for model in (ours, peer))
        yield speed_row(f"{job}, {method}", *race(run, *calls), at_least=1)


def tokenizing(run: Run) -> Iterator[Row]:
    for corpus, n_texts in ("sms", 5000), ("enron1", 1500):
        job = f"Tokenizer.transform: {n_texts:,} plain texts from {corpus}"
        if run.wants(job):
            messages = (message for _, message in islice(inputs.corpus(corpus), n_texts))
            texts = [message.partition(b"\n\n")[2].decode(errors="replace") for message in messages]
            tokenizers = spamnb.Tokenizer(), HashingVectorizer(ngram_range=(1, 2))
            calls = (partial(tokenizer.transform, texts) for tokenizer in tokenizers)
            yield speed_row(job, *race(run, *calls), at_least=3)


def mixed(run: Run) -> Iterator[Row]:
    job = f"MixedNB: {MIXED_ROWS:,} rows of 40 columns, 3% positive"
    if not run.wants(job):
        return
    X, y = rare_positives(MIXED_ROWS)
    ours, peer = rivals("MixedNB")
    times = race(run, lambda: ours.fit(X, y).predict(X), lambda: peer.fit(X, y).predict(X))
    yield speed_row(f"{job}, fit and predict", *times, at_least=2)
    unseen, truth = rare_positives(MIXED_ROWS // 5, seed=1)
    answers = ours.predict(unseen), sklearn_bayes.GaussianNB().fit(X, y).predict(unseen)
    for name, measure in ("precision", precision_score), ("recall", recall_score):
        scores = (f"{measure(truth, answer):.3f}" for answer in answers)
        yield Row(f"{job}, {name} on new rows, beside GaussianNB", *scores)


class GaussianAndBernoulli:
    """scikit-learn's two models, each on its half of the columns, under one prior."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "GaussianAndBernoulli":
        measured, flags = np.hsplit(X, 2)
        self.gaussian = sklearn_bayes.GaussianNB().fit(measured, y)
        self.bernoulli = sklearn_bayes.BernoulliNB().fit(flags, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        measured, flags = np.hsplit(X, 2)
        joint = self.gaussian.predict_joint_log_proba(measured)
        joint += self.bernoulli.predict_joint_log_proba(flags) - self.bernoulli.class_log_prior_
        return self.gaussian.classes_[joint.argmax(axis=1)]


def race(run: Run, *calls: Callable[[], object]) -> list[float]:
    return best_of(run.repeat, *(partial(seconds_per_call, call) for call in calls))


def seconds_per_call(call: Callable[[], object]) -> float:
    start, n_calls = time.perf_counter(), 0
    while not n_calls or time.perf_counter() - start < SHORTEST_TIMING:
        call()
        n_calls += 1
    return (time.perf_counter() - start) / n_calls


def words(n_rows: int, width: int | None = None) -> Data:
    """Sparse counts. As in text, a few words are common and new ones keep coming."""
    rng = np.random.default_rng(0)
    width = width or min(VOCABULARY, 10 * n_rows)
    ranks = (width ** rng.random(n_rows * WORDS_PER_ROW)).astype(np.int32)
    columns = rng.permutation(width).astype(np.int32)[ranks]  # scattered, as hashing leaves them
    starts = np.arange(n_rows + 1) * WORDS_PER_ROW
    X = sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape=(n_rows, width))
    X.sum_duplicates()
    return X, rng.integers(2, size=n_rows)


def codes(n_rows: int) -> Data:
    rng = np.random.default_rng(0)
    return rng.integers(8, size=(n_rows, 40)), rng.integers(3, size=n_rows)


def measurements(n_rows: int) -> Data:
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 40)), rng.integers(3, size=n_rows)


def rare_positives(n_rows: int, seed: int = 0) -> Data:
    """20 measurements and then 20 flags, all independent and all a little higher in positives."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.03).astype(int)
    measured = rng.normal(size=(n_rows, 20)) + 0.4 * y[:, None]
    flags = rng.random((n_rows, 20)) < np.linspace(0.01, 0.2, 20) * (1 + y[:, None])
    return np.hstack([measured, flags]), y
