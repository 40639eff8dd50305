"""The three charts of the report. Each shows the steady state."""

import math

import numpy as np

from spamnb.evaluation.metrics import roc_curve
from spamnb.evaluation.replay import Run, Scored
from spamnb.evaluation.summary import figures
from spamnb.evaluation.svg import Axis, Chart

_RATE_TICKS = (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9)
_CURVE_POINTS = 400
_MAX_BINS = 60
_MAX_STEPS = 7  # between the ticks of a linear axis


def roc_chart(scored: Scored) -> str:
    """Logit axes spread out the corner where all good filters lie."""
    facts = figures(scored)
    chart = Chart(
        "ROC curve",
        _logit_axis("Ham junked (%)", facts["ham"]),
        _reversed(_logit_axis("Spam missed (%)", facts["spam"])),
    )
    junked, missed = roc_curve(scored.is_spam, scored.scores)
    chart.line(zip(map(_logit, junked), map(_logit, missed), strict=True), "curve")
    chart.dot(
        _logit(facts["ham_junked"] / facts["ham"]), _logit(facts["spam_missed"] / facts["spam"])
    )
    return chart.markup()


def learning_chart(run: Run) -> str:
    start, total = len(run.warm_up.verdicts), len(run.steady.verdicts)
    is_spam = np.array(run.steady.is_spam)
    is_wrong = is_spam != [verdict.label == "spam" for verdict in run.steady.verdicts]
    chart = Chart(
        "Learning curve",
        _linear_axis("Messages scored", 0, start + total),
        _logit_axis("Error so far (%)", total),
    )
    shown = np.unique(np.linspace(0, total - 1, _CURVE_POINTS).astype(int))
    for label, members in ("ham", ~is_spam), ("spam", is_spam):
        seen, wrong = members.cumsum(), (members & is_wrong).cumsum()
        points = [(start + i + 1, _logit(wrong[i] / seen[i])) for i in shown if seen[i]]
        chart.line(points, label)
    chart.vertical(start, "dashed")
    return chart.markup()


def score_chart(run: Run) -> str:
    scores, is_spam = np.array(run.steady.scores), np.array(run.steady.is_spam)
    cutoffs = [cutoff for cutoff in (run.ham_below, run.spam_above) if cutoff is not None]
    low, high = min([scores.min(), *cutoffs]) - 0.5, max([scores.max(), *cutoffs]) + 0.5
    edges = np.linspace(low, high, min(_MAX_BINS, 10 + math.isqrt(len(scores))) + 1)
    counts = {
        "ham": np.histogram(scores[~is_spam], edges)[0],
        "spam": np.histogram(scores[is_spam], edges)[0],
    }
    # A log scale, because the few messages on the wrong side are the ones that matter.
    tallest = max(int(bars.max()) for bars in counts.values())
    ticks = {math.log1p(10**power): f"{10**power:,}" for power in range(len(str(tallest)))}
    chart = Chart(
        "Score distributions",
        _linear_axis("Score (log-odds of spam)", low, high),
        Axis("Messages", 0, 1.08 * math.log1p(tallest), {0: "0", **ticks}),
    )
    for label, bars in counts.items():
        heights = [0, *np.log1p(bars).repeat(2), 0]
        chart.line(zip(edges.repeat(2), heights, strict=True), f"{label} filled")
    for cutoff in cutoffs:
        chart.vertical(cutoff, "dashed")
    return chart.markup()


def _logit(rate: float) -> float:
    if rate in (0, 1):
        return math.inf if rate else -math.inf
    return math.log(rate / (1 - rate))


def _logit_axis(title: str, messages: int) -> Axis:
    """It starts below the rate of one message, so that its edge can stand for none."""
    lowest = min(0.4 / messages, 0.04)
    clear_of_edge = [rate for rate in _RATE_TICKS if rate > 1.9 * lowest]
    ticks = {_logit(rate): f"{100 * rate:g}" for rate in clear_of_edge}
    start, end = _logit(lowest), _logit(0.99)
    return Axis(title, start, end, {start: "0", **ticks, end: "≥99"})


def _reversed(axis: Axis) -> Axis:
    return axis._replace(start=axis.end, end=axis.start)


def _linear_axis(title: str, low: float, high: float) -> Axis:
    rough_step = (high - low) / _MAX_STEPS
    magnitude = 10 ** math.floor(math.log10(rough_step))
    step = next(n * magnitude for n in (1, 2, 5, 10) if n * magnitude >= rough_step)
    values = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(title, low, high, {value: f"{value:,.10g}" for value in values})
