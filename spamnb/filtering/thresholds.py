"""Set the cut-offs from the user's own mail and their tolerance of good mail in Junk."""

import math

import numpy as np

from spamnb.filtering.personal import combined_state
from spamnb.filtering.update import PersonalUpdate, Update
from spamnb.rows import Array
from spamnb.store.records import HAM, Entry, State

# With fewer messages of either class, every verdict is `unsure`.
MIN_MESSAGES = 10
_SAMPLE = 1000
RECENT = 24
# The distances over which the share of ham above the cut-off changes by a factor of e. The tail is
# steeper on the side of the bulk of the ham.
_STRICTER_SCALE, _LOOSER_SCALE = 0.85, 0.3
_PAGE = 50


def is_due(state: State) -> bool:
    """Tuning scores many messages, so it waits until the model can have changed a little."""
    return state.learned_since_tuning >= min(min(state.ham, state.spam) // 10, 100)


def tune(update: Update) -> None:
    state = update.state
    ham, spam = state.ham, state.spam
    if isinstance(update, PersonalUpdate):
        ham, spam = ham + update.shared.state.ham, spam + update.shared.state.spam
    ham_below, spam_above = -math.inf, math.inf
    if min(ham, spam) >= MIN_MESSAGES and len(scores := _unseen_ham_scores(update)):
        ham_below = -2 * _doubt(spam)
        cutoff = min(
            _cutoff_from_sample(scores, _doubt(min(ham, _SAMPLE))),
            _cutoff_from_mistakes(state, ham_below),
        )
        strictness = math.log(0.001 / state.false_positive_rate)
        shift = strictness * (_STRICTER_SCALE if strictness > 0 else _LOOSER_SCALE)
        spam_above = max(0.0, cutoff + shift)
    state = state._replace(ham_below=ham_below, spam_above=spam_above, learned_since_tuning=0)
    update.state = (
        combined_state(update.shared.state, state) if isinstance(update, PersonalUpdate) else state
    )


def _cutoff_from_sample(ham_scores: Array, doubt: float) -> float:
    """The score above which mail is spam, from the sorted scores of unseen ham.

    The worst twentieth of the ham shows where its tail lies. The constants are fitted to online
    runs and to thin and lopsided training on five corpora, at a tolerance of 1 in 1,000.
    """
    tail = float(ham_scores[-max(1, len(ham_scores) // 20) :].mean())
    # New mail drifts towards even odds, so there is a floor however low the known ham scores.
    return max(tail + 0.6 + 4 * doubt, 0.3 + 2 * doubt)


def _cutoff_from_mistakes(state: State, ham_below: float) -> float:
    """The same for a user who teaches only what the filter got wrong or was unsure of.

    Their ham is no sample of their mail: it is the tail itself. The sign is a run of ham that
    begins abruptly at the ham cut-off and thins out above it.
    """
    recent = np.sort(np.frombuffer(state.recent_ham, "<f4"))
    if len(recent) < RECENT or recent[2] < ham_below - 0.5 or recent[RECENT // 2] > 1:
        return math.inf
    return max(float(recent[RECENT // 2 :].mean()), 0.5) + 0.75


def note_ham(state: State, scores: Array) -> State:
    """Remember what ham scored before it was learned."""
    recent = state.recent_ham + scores.astype("<f4").tobytes()
    return state._replace(recent_ham=recent[-4 * RECENT :])


def _doubt(messages: int) -> float:
    """1 with the fewest messages that give a verdict, falling as a standard error does."""
    return math.sqrt(MIN_MESSAGES / messages)


def describe(state: State) -> dict[str, object]:
    """The tolerance and cut-offs, and what the model still lacks, for `stats`."""
    counts = {"ham": state.ham, "spam": state.spam}
    lacking = [
        f"{MIN_MESSAGES - n} more {label}" for label, n in counts.items() if n < MIN_MESSAGES
    ]
    is_ready = math.isfinite(state.spam_above)
    return {
        "false_positive_rate": state.false_positive_rate,
        "ham_below": state.ham_below if is_ready else None,
        "spam_above": state.spam_above if is_ready else None,
        "lacking": None if is_ready else f"learn {' and '.join(lacking) or 'more mail'}",
    }


def _unseen_ham_scores(update: Update) -> Array:
    """Sorted scores of recent ham, each as if the model had never learned it."""
    own = update.ledger.newest(HAM, _SAMPLE)
    scores = _left_out(update, own, 1)
    if isinstance(update, PersonalUpdate):
        # A user who reports only spam has no ham to show the harm, so others' stands in for it.
        borrowed = update.shared.ledger.newest(HAM, max(0, _SAMPLE // 2 - 5 * len(own)))
        scores += _left_out(update, borrowed, update.scorer.shared_share)
    return np.sort(np.concatenate([[], *scores]))


def _left_out(update: Update, ham: list[Entry], share: float) -> list[Array]:
    pages = (ham[start : start + _PAGE] for start in range(0, len(ham), _PAGE))
    return [update.scorer.left_out_scores(page, HAM, share) for page in pages]
