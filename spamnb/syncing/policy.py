"""Follow a message from run to run. Nothing here does I/O.

A message can have copies in several folders. A run sums them up as a `Sight`, and `review`
compares that with the message's `History` to get the facts on which the table in `votes` decides.

A message is "in Junk" from the run that sees a copy there until it is rescued:

    In Junk before   Now                                       In Junk after   Fact
    no               a copy is in Junk                         yes             JUNKED
    yes              none is, and there is a new one outside   no              RESCUED
    yes              anything else, even no copy at all        yes

The same spam is often delivered twice. So a copy outside is not new if it was there all along
(`left_behind`), and must be read to count if it did not appear just as Junk's left (`is_stray`).
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from spamnb.sources.folders import Role
from spamnb.sources.keywords import agreed, is_automatic, label_of
from spamnb.sources.source import Copy
from spamnb.syncing.marks import Mark
from spamnb.syncing.votes import Fact, Rule, rule_for

DAY = 24 * 3600
# Long enough for a holiday: until then, unread mail may be spam that nobody has looked at.
FRESH_SECONDS = 14 * DAY
# How long a vanished message is remembered, since it may come back by way of Trash.
REMEMBERED_DAYS = 30
# Junk looks renamed if this share of it turns up in one other folder.
_RENAME_SHARE = 0.9
_RENAME_FEWEST = 3  # fewer messages are always rescues
_RENAME_ENOUGH = 100  # nobody rescues so many at once
# Nearly all messages are in one of a few states, so a large store costs little more than a listing.
_CACHED_STATES = 4096


class History(NamedTuple):
    """What earlier runs saw of a message. It is stored as a list, so new fields go last."""

    label: str | None = None  # the last vote
    in_junk: bool = False
    left_behind: int = 0  # copies outside Junk that were there when it came into Junk
    is_stray: bool = False  # a further copy outside may be a second delivery, and not a rescue
    keyword: str | None = None
    is_marked: bool = False  # its headers call it spam
    is_judged: bool = False  # --move-spam has had its one look
    is_filed: bool = False  # --move-spam sent it to Junk
    gone_since: int = 0  # the day on which no copy was left
    is_own_mark: bool | None = None  # format 1 did not note whose mark it was

    @property
    def must_be_read_again(self) -> bool:
        return self.is_marked and self.is_own_mark is None

    def with_mark(self, mark: Mark) -> History:
        return self._replace(
            is_marked=self.is_marked or mark is not Mark.NONE,
            is_own_mark=self.is_own_mark or mark is Mark.OWN,
        )


class Sight(NamedTuple):
    """All the copies of a message, as this run sees them."""

    in_junk: bool
    elsewhere: int  # copies outside Junk
    is_read: bool  # in Junk, if it is there
    is_fresh: bool
    keyword: str | None


def sight_of(copies: Sequence[Copy], now: float) -> Sight:
    return _sum_up(*[(c.role is Role.JUNK, c.is_read, is_fresh(c, now), c.keyword) for c in copies])


@lru_cache(_CACHED_STATES)
def _sum_up(*copies: tuple[bool, bool, bool, str | None]) -> Sight:
    in_junk = any(is_junk for is_junk, *_ in copies)
    return Sight(
        in_junk,
        elsewhere=sum(not is_junk for is_junk, *_ in copies),
        is_read=any(is_read for is_junk, is_read, *_ in copies if is_junk == in_junk),
        is_fresh=any(is_recent for *_, is_recent, _ in copies),
        keyword=agreed(keyword for *_, keyword in copies),
    )


@lru_cache(_CACHED_STATES)
def first_history(sight: Sight, mark: Mark, learned_as: str | None) -> History:
    """The history to assume for a message that no run has seen."""
    blank = History().with_mark(mark)
    if sight.in_junk:
        # If it was ham and no filter put it here, somebody has moved it since.
        was_there = learned_as != "ham" or blank.is_marked
        return blank._replace(in_junk=was_there, left_behind=sight.elsewhere)
    if blank.is_marked and learned_as == "spam":  # as by `spamnb-bogofilter -u`
        return blank._replace(in_junk=True, is_stray=True)
    return blank._replace(is_judged=learned_as is not None)


@lru_cache(_CACHED_STATES)
def review(past: History, sight: Sight) -> tuple[History, Rule]:
    """The history after this sight, and the rule that decided. A change of label is a vote."""
    present = _after_moves(past, sight)
    rule = rule_for(_facts(past, sight, present))
    label = rule.vote or past.label
    return present._replace(label=label, keyword=sight.keyword, gone_since=0), rule


def _after_moves(past: History, sight: Sight) -> History:
    if not past.in_junk:
        entered = past._replace(in_junk=True, left_behind=sight.elsewhere, is_stray=False)
        return entered if sight.in_junk else past
    if has_left_junk(past, sight):
        is_rescue = sight.is_read or not past.is_stray
        return past._replace(in_junk=False, is_filed=False) if is_rescue else past
    left_behind = min(sight.elsewhere, past.left_behind)
    return past._replace(left_behind=left_behind, is_stray=sight.elsewhere > left_behind)


def _facts(past: History, sight: Sight, present: History) -> Fact:
    says, is_unread = label_of(sight.keyword), not sight.is_read
    if is_automatic(sight.keyword):
        # Thunderbird labels all that arrives. Only a change of mind on read mail is a person's.
        keyword = None if is_unread else says
        is_gained = past.label is not None and says != label_of(past.keyword)
    else:
        keyword, is_gained = says, says != past.keyword
    is_clients_verdict = is_automatic(sight.keyword) and says == "spam"
    holds = {
        Fact.JUNKED: present.in_junk and not past.in_junk and not past.is_filed,
        Fact.RESCUED: past.in_junk and not present.in_junk,
        Fact.GAINED_SPAM_KEYWORD: is_gained and keyword == "spam",
        Fact.GAINED_HAM_KEYWORD: is_gained and keyword == "ham",
        Fact.HAS_VOTED: past.label is not None,
        Fact.IN_JUNK: sight.in_junk,
        Fact.WAS_IN_JUNK: present.in_junk and not sight.in_junk,
        Fact.READ: sight.is_read,
        Fact.FRESH: sight.is_fresh,
        Fact.SPAM_KEYWORD: keyword == "spam",
        Fact.HAM_KEYWORD: keyword == "ham",
        Fact.SUSPECT: is_unread and (past.is_marked or past.is_filed or is_clients_verdict),
        Fact.OWN_VERDICT: is_unread and (past.is_own_mark or past.is_filed),
    }
    return Fact(sum(fact.value for fact, is_true in holds.items() if is_true))


def has_left_junk(past: History, sight: Sight) -> bool:
    return past.in_junk and not sight.in_junk and sight.elsewhere > past.left_behind


def looks_renamed(rescued: int, held: int) -> bool:
    """Whether so much of a Junk folder's mail in one other folder is more likely a new name."""
    return rescued >= max(_RENAME_FEWEST, min(_RENAME_SHARE * held, _RENAME_ENOUGH))


def after_filing(history: History, others: Sequence[Copy]) -> History:
    """The history once --move-spam has moved a copy. Gmail takes it out of All Mail as well."""
    left_behind = sum(copy.role is not Role.ALL for copy in others)
    return history._replace(in_junk=True, left_behind=left_behind)


def after_vanishing(past: History, now: float) -> History | None:
    """The history of a message with no copy left, or None once it can be dropped."""
    today = int(now // DAY)
    if not past.gone_since:
        return past._replace(gone_since=today, left_behind=0, is_stray=True)
    return past if today - past.gone_since < REMEMBERED_DAYS else None


def may_move(history: History, copy: Copy, now: float) -> bool:
    """Whether this is new inbox mail on which neither the user nor a filter has acted."""
    # Marked mail may have been delivered to Junk and rescued between two runs.
    is_settled = history.label or history.in_junk or history.is_judged or history.is_marked
    return not is_settled and copy.role is Role.INBOX and is_fresh(copy, now)


def is_fresh(copy: Copy, now: float) -> bool:
    return not copy.is_read and now - copy.arrived < FRESH_SECONDS
