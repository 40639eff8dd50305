"""The figures of a replay, for programs and for people."""

from collections import Counter
from statistics import fmean
from typing import Any

from spamnb.evaluation.metrics import roc_error, roc_error_interval
from spamnb.evaluation.replay import Run

HOW_UNSURE_COUNTS = (
    "Unsure mail stays in the inbox, so it counts as not spam: missed if spam, right if ham."
)


def summarise(run: Run) -> dict[str, Any]:
    """Plain values that suit JSON. A figure that is undefined for this run is None."""
    pairs = list(zip(run.is_spam, run.verdicts, strict=True))
    counts = Counter((is_spam, verdict.label) for is_spam, verdict in pairs)
    spam = sum(run.is_spam)
    ham = len(pairs) - spam
    caught, junked = counts[True, "spam"], counts[False, "spam"]
    missed = spam - caught
    ranked = run.has_both_classes
    interval = roc_error_interval(run.is_spam, run.scores) if ranked else None
    return {
        "messages": len(pairs),
        "ham": ham,
        "spam": spam,
        "roc_error_percent": roc_error(run.is_spam, run.scores) if ranked else None,
        "roc_error_percent_ci95": list(interval) if interval else None,
        "ham_junked": junked,
        "spam_missed": missed,
        "unsure": counts[False, "unsure"] + counts[True, "unsure"],
        "unsure_ham": counts[False, "unsure"],
        "unsure_spam": counts[True, "unsure"],
        "accuracy": 1 - (junked + missed) / len(pairs),
        "precision": _ratio(caught, caught + junked),
        "recall": _ratio(caught, spam),
        "f1": _ratio(2 * caught, 2 * caught + junked + missed),
        "brier_score": fmean((verdict.probability - is_spam) ** 2 for is_spam, verdict in pairs),
        "taught": run.taught,
        "ham_below": run.ham_below,
        "spam_above": run.spam_above,
        **run.settings._asdict(),
    }


def readable_rows(run: Run) -> list[tuple[str, str]]:
    """The name and the wording of each figure."""
    facts = summarise(run)
    return [
        (
            "Messages",
            "{messages:,} ({ham:,} ham, {spam:,} spam), {taught:,} taught".format(**facts),
        ),
        ("(1-ROCA)%", _ranking(facts["roc_error_percent"], facts["roc_error_percent_ci95"])),
        ("Ham junked", _part(facts["ham_junked"], facts["ham"])),
        ("Spam missed", _part(facts["spam_missed"], facts["spam"])),
        ("Unsure", "{unsure:,} ({unsure_ham:,} ham, {unsure_spam:,} spam)".format(**facts)),
        ("Accuracy", _decimal(facts["accuracy"])),
        ("Precision", _decimal(facts["precision"])),
        ("Recall", _decimal(facts["recall"])),
        ("F1", _decimal(facts["f1"])),
        ("Brier score", _decimal(facts["brier_score"])),
        (
            "Settings",
            "{model}, false-positive rate {false_positive_rate:g}, "
            "feedback on {feedback}, delay {delay}".format(**facts),
        ),
    ]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _ranking(error: float | None, interval: list[float] | None) -> str:
    if error is None:
        return "undefined: it needs both ham and spam"
    if interval is None:
        return f"{error:.4f} (too little variation for a confidence interval)"
    return f"{error:.4f} (95% confidence: {interval[0]:.4f} to {interval[1]:.4f})"


def _part(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" + (f" ({part / whole:.2%})" if whole else "")


def _decimal(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4f}"
