"""What the filter says of a message."""

import math
from typing import NamedTuple

from spamnb.mail.marking import REQUIRED_POINTS
from spamnb.store.records import State


class Verdict(NamedTuple):
    label: str  # "spam", "ham" or "unsure"
    probability: float  # of spam
    score: float  # the log-odds of spam
    points: float  # on SpamAssassin's scale, to one decimal: 5.0 or more exactly if it is spam

    def as_json(self) -> dict[str, object]:
        return {"label": self.label, "probability": self.probability, "score": self.score}


def judge(score: float, state: State) -> Verdict:
    label = "spam" if score >= state.spam_above else "ham" if score < state.ham_below else "unsure"
    if math.isinf(state.spam_above):
        points = 0.0
    else:
        points = REQUIRED_POINTS + math.floor(10 * (score - state.spam_above)) / 10
    return Verdict(label, 1 / (1 + math.exp(min(-score, 700))), score, points)
