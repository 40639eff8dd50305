"""Ordinary ways to train that can ruin a filter, built from the public corpora."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from benchmarks import inputs, padding
from benchmarks.peers import Message, Program, Step, Stream
from benchmarks.regimes import after, ham_junked, shuffled, spam_missed, stream

MOST_JUNKED_SHARE = 0.01
# Of the spam that is caught after the same history without its mishap.
LEAST_CATCH_KEPT = 0.95

BANNER = (
    b"CAUTION: This email originated from outside of the organization. Do not click links or open"
    b" attachments unless you recognize the sender and know the content is safe."
)
# The start of the most harmful of 80 slips that were tried.
WRONG_TEXT = "You have WON a guaranteed £1000 cash"


class History(NamedTuple):
    steps: list[Step]
    control: list[Step]  # the same mail, without the mishap
    unseen: Stream


class Result(NamedTuple):
    junked: int
    ham: int
    caught: int
    spam: int

    def spares_ham(self) -> bool:
        return self.junked <= MOST_JUNKED_SHARE * self.ham

    def keeps_catch_of(self, control: Result) -> bool:
        return self.caught >= LEAST_CATCH_KEPT * control.caught


def result(program: type[Program], steps: list[Step], unseen: Stream) -> Result:
    outcomes = after(program, steps, unseen)
    spam = sum(label == "spam" for label, _ in unseen)
    return Result(ham_junked(outcomes), len(unseen) - spam, spam - spam_missed(outcomes), spam)


def sorted_training() -> History:
    """One kind of ham, then much of another kind, and only then any spam."""
    ham, spam = mail("spamassassin", "ham"), mail("spamassassin", "spam")
    folders = [ham[:1500], mail("enron1", "ham")[:3600], spam[:1000]]
    mixed = shuffled(lesson for folder in folders for lesson in folder)
    return History(list(map(Step, folders)), [Step(mixed)], ham[-500:] + spam[-300:])


def relabelled_folder() -> History:
    """A folder of 1,000 ham is taught as spam, and then as ham."""
    ham, spam = mail("spamassassin", "ham"), mail("spamassassin", "spam")
    start, folder = [Step(ham[:500]), Step(spam[:1000])], ham[500:1500]
    mishap = [Step(_as("spam", _messages(folder))), Step(folder, is_relabelling=True)]
    return History(start + mishap, [*start, Step(folder)], ham[-500:] + spam[-300:])


def unwanted_newsletter() -> History:
    """One user reports 20 issues of a newsletter, one by one. The shared model has 60 as ham."""
    ham, spam = mail("spamassassin", "ham"), mail("spamassassin", "spam")
    ham = [(label, message) for label, message in ham if not _is_newsletter(message)]
    issues = newsletter_issues()
    shared = [Step(spam[:1000]), Step(shuffled(ham[:1000] + _as("ham", issues[:60])))]
    reports = [Step([("spam", issue)], is_personal=True) for issue in issues[60:80]]
    return History(shared + reports, shared, ham[-300:] + spam[-300:])


def newsletter_issues() -> list[bytes]:
    """100 near copies of a real newsletter. No history teaches the last 20."""
    original = next(filter(_is_newsletter, _messages(mail("spamassassin", "ham"))))
    return [inputs.variation(original, number) for number in range(100)]


def _is_newsletter(message: bytes) -> bool:
    return b"\nSubject: [use Perl] " in message


def gateway_banner() -> History:
    """A gateway's banner is on all the spam and all new mail, but not on the old ham."""
    ham, spam = mail("spamassassin", "ham"), mail("spamassassin", "spam")
    old_ham, junk = ham[:300], _with_banner(spam[:300])
    steps, control = ([Step(inbox), Step(junk)] for inbox in (old_ham, _with_banner(old_ham)))
    return History(steps, control, _with_banner(ham[-300:] + spam[-300:]))


def _with_banner(lessons: Stream) -> Stream:
    style = padding.STYLES["prepended"]
    return [(label, padding.pad(message, BANNER.split(), style)) for label, message in lessons]


def one_wrong_text() -> History:
    """Of 1,440 short texts, the last is a spam that is taught as ham.

    Only 30 are spam, since among hundreds of these texts one slip does little harm.
    """
    ham, spam = _texts("ham"), _texts("spam")
    slip = next(text for _, text in spam[30:-300] if text.startswith(WRONG_TEXT))
    right = [Step(shuffled(ham[:1409] + spam[:30]))]
    return History([*right, Step([("ham", slip)])], right, ham[-300:] + spam[-300:])


def _texts(label: str) -> Stream:
    bodies = (message.partition(b"\n\n")[2] for message in _messages(mail("sms", label)))
    return _as(label, (body.decode().strip() for body in bodies))


HISTORIES = {
    "two kinds of ham, then the spam": sorted_training,
    "1,000 ham taught as spam, then as ham": relabelled_folder,
    "a user reports 20 newsletters": unwanted_newsletter,
    "a gateway's banner": gateway_banner,
    "one wrong label among 1,440 texts": one_wrong_text,
}


@cache
def mail(corpus: str, label: str) -> Stream:
    """A corpus's distinct messages of one class, in random order."""
    return shuffled(dict.fromkeys(each for each in stream(corpus) if each[0] == label))


def _as(label: str, messages: Iterable[Message]) -> Stream:
    return [(label, message) for message in messages]


def _messages(lessons: Stream) -> list[Message]:
    return [message for _, message in lessons]
