"""The estimators and the tokenizer beside scikit-learn and river, in one process."""

import re
import time
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from river import naive_bayes as river_bayes
from scipy import sparse
from sklearn import naive_bayes as sklearn_bayes
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

import spamnb
from benchmarks import inputs, translations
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
TEXT_CORPORA = ("sms", "enron1", "enron3", "enron5")
RESPELLED_CORPORA = ("sms", "enron1")
# The first of 26 letters in a row.
ALPHABETS = {"Cyrillic": 0x430, "Arabic": 0x621, "Devanagari": 0x915, "Thai": 0xE01}
FIRST_HAN, COMMON_HAN = 0x4E00, 3000
UNSPACED = ("Thai", "Han")
ALPHAS = (1, 0.3, 0.1, 0.03, 0.01)
RUN_CHARS = (0, 4, 5, 6)
WITH_RUNS = ("Thai", "Khmer", "Dzongkha", "Arabic")
SHUFFLES = 3
# How far each pipeline's F1 may be below scikit-learn's.
ALLOWED_SHORTFALL = {"MultinomialNB": 0.0, "BernoulliNB": 0.1, "ComplementNB": 0.0}

Data = tuple[Any, np.ndarray]
Case = tuple[str, str]  # a corpus and its script, or a kind of translation and its language


def rows(run: Run) -> Iterator[Row]:
    for section in (
        accuracy,
        alphas,
        run_lengths,
        streaming,
        streaming_texts,
        batches,
        tokenizing,
        mixed,
    ):
        yield from section(run)


def accuracy(run: Run) -> Iterator[Row]:
    """Three-fold F1 at default arguments: behind Tokenizer, and scikit-learn's own pipeline."""
    cases = [(corpus, "Latin") for corpus in TEXT_CORPORA]
    cases += [(corpus, script) for corpus in RESPELLED_CORPORA for script in (*ALPHABETS, "Han")]
    for case in cases + translations.CASES:
        for name, shortfall in ALLOWED_SHORTFALL.items():
            job = f"{name}: F1 on {described(case)}"
            if run.wants(job):
                ours = f1(getattr(spamnb, name)(), spamnb.Tokenizer, case)
                peer = f1(getattr(sklearn_bayes, name)(), CountVectorizer, case)
                target = f"within {shortfall}" if shortfall else "higher"
                met = ours > peer - shortfall
                yield Row(job, f"{ours:.3f}", f"{peer:.3f}", f"{ours - peer:+.3f}", target, met)


def alphas(run: Run) -> Iterator[Row]:
    """Why `Tokenizer`'s columns get less smoothing by default than scikit-learn gives."""
    for corpus in TEXT_CORPORA:
        for name in "MultinomialNB", "BernoulliNB":
            job = f"{name}: F1 at each alpha of {ALPHAS} on {corpus}"
            if run.wants(job):
                estimators = (getattr(spamnb, name)(alpha=alpha) for alpha in ALPHAS)
                scores = (f1(each, spamnb.Tokenizer, (corpus, "Latin")) for each in estimators)
                yield Row(job, ", ".join(f"{score:.3f}" for score in scores), "")


def run_lengths(run: Run) -> Iterator[Row]:
    """Why `Tokenizer` counts runs of letters in some alphabets, and of what length."""
    for case in [("enron1", "Thai"), *translations.CASES]:
        job = f"MultinomialNB: F1 at each run_chars of {RUN_CHARS} on {described(case)}"
        if case[1] in WITH_RUNS and run.wants(job):
            tokenizers = (partial(spamnb.Tokenizer, run_chars=size) for size in RUN_CHARS)
            scores = (f1(spamnb.MultinomialNB(), each, case) for each in tokenizers)
            yield Row(job, ", ".join(f"{score:.3f}" for score in scores), "")


def described(case: Case) -> str:
    return "{} in {}".format(*case) + ("" if case in translations.CASES else " script")


def f1(estimator: Any, tokenizer: Callable[[], Any], case: Case) -> float:
    scores = [
        f1_score(unseen[1], estimator.fit(*training).predict(unseen[0]))
        for training, unseen in folds(tokenizer, case)
    ]
    return float(np.mean(scores))


@lru_cache(maxsize=2)
def folds(tokenizer: Callable[[], Any], case: Case) -> list[tuple[Data, Data]]:
    """The folds of `cross_val_score`, tokenized once for all estimators."""
    texts, y = labelled(case)
    splitter = StratifiedKFold(3)
    if case in translations.CASES:  # They are in order of topic, and some sets are small.
        splitter = RepeatedStratifiedKFold(n_splits=3, n_repeats=SHUFFLES, random_state=0)
    found = []
    for training, unseen in splitter.split(texts, y):
        fitted = tokenizer()
        X = fitted.fit_transform(texts[training])
        found.append(((X, y[training]), (fitted.transform(texts[unseen]), y[unseen])))
    return found


@lru_cache(maxsize=1)
def labelled(case: Case) -> Data:
    if case in translations.CASES:
        pairs = translations.texts(*case)
    else:
        corpus, script = case
        mail = inputs.corpus(corpus)
        pairs = [(respelled(body(message), script), label == "spam") for label, message in mail]
    texts, y = zip(*pairs, strict=True)
    return np.array(texts, object), np.array(y)


def body(message: bytes) -> str:
    return message.partition(b"\n\n")[2].decode(errors="replace")


def respelled(text: str, script: str) -> str:
    """English in another script, for want of labelled spam in other languages."""
    if script == "Latin":
        return text

    def respell(match: re.Match[str]) -> str:
        word = match[1]
        if script == "Han":  # a character for a short word, and two for any other
            codes = divmod(zlib.crc32(word.encode()), COMMON_HAN)[: 1 + (len(word) > 3)]
            word = "".join(chr(FIRST_HAN + code % COMMON_HAN) for code in codes)
        else:
            word = "".join(chr(ALPHABETS[script] + ord(letter) - ord("a")) for letter in word)
        return word if script in UNSPACED else word + match[2]

    return re.sub("([a-z]+)( ?)", respell, text.lower())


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


def streaming_texts(run: Run) -> Iterator[Row]:
    """At this width the estimator looks each column up in a table of those that it has seen."""
    for corpus in "sms", "enron1":
        for name in "MultinomialNB", "BernoulliNB":
            job = f"{name}: predict, then learn, one row of Tokenizer's from {corpus}"
            if not run.wants(job):
                continue
            texts, y = labelled((corpus, "Latin"))
            X = spamnb.Tokenizer().transform(texts[: ROWS_BEFORE_STREAM + STREAMED_ROWS])
            ours, sklearn = best_of(
                run.repeat,
                partial(stream, getattr(spamnb, name), X, y, STREAMED_ROWS),
                partial(stream, getattr(sklearn_bayes, name), X, y, STREAMED_ROWS_FOR_SKLEARN),
            )
            yield speed_row(f"{job}, against scikit-learn", ours, sklearn, 50)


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
        ("ComplementNB", "sparse", words),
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
            texts = list(map(body, messages))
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

    def fit(self, X: np.ndarray, y: np.ndarray) -> GaussianAndBernoulli:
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
