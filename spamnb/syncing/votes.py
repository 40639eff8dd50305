"""The table of votes. The first rule whose facts all hold decides; `policy` finds the facts."""

from enum import Enum, Flag, auto
from typing import NamedTuple


class Fact(Flag):
    # What has happened since the last run.
    JUNKED = auto()  # it came into Junk, and --move-spam did not put it there
    RESCUED = auto()  # it left Junk for a folder that votes
    GAINED_SPAM_KEYWORD = auto()
    GAINED_HAM_KEYWORD = auto()
    # How things stand.
    HAS_VOTED = auto()
    IN_JUNK = auto()
    WAS_IN_JUNK = auto()  # and only copies that were not rescued from it are left
    READ = auto()  # in Junk, if it is there
    FRESH = auto()
    SPAM_KEYWORD = auto()  # an automatic keyword is one only on mail that is read
    HAM_KEYWORD = auto()
    SUSPECT = auto()  # it is unread, and some filter called it spam
    OWN_VERDICT = auto()  # it is unread, and that filter was spamnb


class Force(Enum):
    EVIDENCE = auto()  # never changes a label that the model has, so `train` is not undone
    RELABEL = auto()  # does change one
    CORRECTION = auto()  # also takes effect at once, and carries to near copies


class Rule(NamedTuple):
    when: Fact
    vote: str | None
    force: Force = Force.EVIDENCE
    why_not: str = "already learned"  # the reason to show if nothing is learned
    unless: Fact = Fact(0)


# fmt: off
RULES = (
    # What the user did replaces an earlier vote. A move outranks a keyword, which most clients
    # leave as it was.
    Rule(Fact.JUNKED,                                             "spam", Force.CORRECTION),
    Rule(Fact.RESCUED,                                            "ham",  Force.CORRECTION),
    Rule(Fact.GAINED_SPAM_KEYWORD,                                "spam", Force.CORRECTION,
         unless=Fact.IN_JUNK),
    Rule(Fact.GAINED_HAM_KEYWORD | Fact.IN_JUNK | Fact.HAS_VOTED, "ham",  Force.CORRECTION),
    # A keyword that agrees with the folder. A delivery rule may have set it on a suspect.
    Rule(Fact.GAINED_SPAM_KEYWORD,                                "spam", Force.RELABEL,
         unless=Fact.SUSPECT),
    Rule(Fact.GAINED_HAM_KEYWORD,                                 "ham",  Force.RELABEL,
         unless=Fact.IN_JUNK),

    # Otherwise a message votes once, by where it lies.
    Rule(Fact.HAS_VOTED,                  None),
    Rule(Fact.WAS_IN_JUNK,                None, why_not="left over from Junk"),

    Rule(Fact.IN_JUNK | Fact.OWN_VERDICT, None, why_not="unread verdicts of spamnb's own"),
    Rule(Fact.IN_JUNK | Fact.HAM_KEYWORD, None, why_not="flagged as not junk"),
    Rule(Fact.IN_JUNK,                    "spam"),

    Rule(Fact.SPAM_KEYWORD,               "spam"),
    Rule(Fact.READ,                       "ham"),
    Rule(Fact.SUSPECT,                    None, why_not="unread and marked as spam by a filter"),
    Rule(Fact.FRESH,                      None, why_not="unread and recent"),
    Rule(Fact(0),                         "ham"),
)
# fmt: on


def rule_for(facts: Fact) -> Rule:
    return next(rule for rule in RULES if rule.when in facts and not rule.unless & facts)
