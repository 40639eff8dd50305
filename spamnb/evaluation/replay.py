"""Score each message of a labelled stream, then learn it."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.evaluation.mistakes import WorstMistakes
from spamnb.filtering.spam_filter import SpamFilter
from spamnb.filtering.verdict import Verdict
from spamnb.learning.cutoffs import MIN_MESSAGES
from spamnb.raw import Raw
from spamnb.sources.mailboxes import Item


class Settings(NamedTuple):
    delay: int = 0  # how many more messages are scored before one is learned
    feedback: str = "all"  # or "mistakes", which includes unsure mail
    model: str | None = None  # its kind, named as in the option and in JSON
    false_positive_rate: float | None = None


class Scored(NamedTuple):
    """The true labels and the verdicts of a stretch of the stream."""

    is_spam: list[bool]
    verdicts: list[Verdict]

    @property
    def scores(self) -> list[float]:
        return [verdict.score for verdict in self.verdicts]

    @property
    def has_both_labels(self) -> bool:
        return len(set(self.is_spam)) == 2


class Run(NamedTuple):
    """The outcome of a replay. The cut-offs are the final ones, or None if it never had any."""

    settings: Settings
    warm_up: Scored  # while the model had learned too little for any verdict but unsure
    steady: Scored
    taught: int
    ham_below: float | None
    spam_above: float | None

    @property
    def whole(self) -> Scored:
        first, rest = self.warm_up, self.steady
        return Scored(first.is_spam + rest.is_spam, first.verdicts + rest.verdicts)


def replay(items: Iterable[Item], settings: Settings, worst: WorstMistakes | None = None) -> Run:
    """Run the items through a new filter in memory. `worst` collects mistakes with their clues."""
    warm_up, steady = Scored([], []), Scored([], [])
    stretch = warm_up
    waiting: deque[tuple[int, Raw, str]] = deque()  # each with the number it is due at
    taught: Counter[str] = Counter()
    with SpamFilter() as spam_filter:
        spam_filter.configure(
            model=settings.model, false_positive_rate=settings.false_positive_rate
        )
        for number, item in enumerate(items, 1):
            if not item.label:
                raise InputError(f"{item.source} has no label; give it with --ham or --spam")
            verdict = spam_filter.classify(item.message)
            stretch.is_spam.append(item.label == "spam")
            stretch.verdicts.append(verdict)
            is_mistake = verdict.label != item.label
            if worst and is_mistake and stretch is steady:
                worst.consider(number, item, verdict, spam_filter)
            if is_mistake or settings.feedback == "all":
                waiting.append((number + settings.delay, item.message, item.label))
            if waiting and waiting[0][0] == number:
                _, message, label = waiting.popleft()
                spam_filter.learn(message, label)
                taught[label] += 1
                if stretch is warm_up and _can_judge(spam_filter, taught):
                    stretch = steady
        stats = spam_filter.stats()
    if not warm_up.verdicts:
        raise InputError("there are no messages to evaluate")
    used = settings._replace(model=stats["model"], false_positive_rate=stats["false_positive_rate"])
    return Run(used, warm_up, steady, taught.total(), stats["ham_below"], stats["spam_above"])


def _can_judge(spam_filter: SpamFilter, taught: Counter[str]) -> bool:
    # `stats` scans the ledger, so it is not asked during a long opening run of one label.
    is_enough = min(taught["ham"], taught["spam"]) >= MIN_MESSAGES
    return is_enough and not spam_filter.stats()["lacking"]
