"""What the filter says of a message."""

import math
from typing import NamedTuple

from spamnb.store.ledger import State


class Verdict(NamedTuple):
    label: str  # "spam", "ham" or "unsure"
    probability: float  # of spam
    score: float  # the log-odds of spam


def judge(score: float, state: State) -> Verdict:
    label = "spam" if score > state.spam_above else "ham" if score < state.ham_below else "unsure"
    return Verdict(label, 1 / (1 + math.exp(min(-score, 700))), score)
