"""The model as bogofilter's flags use it. NumPy loads only if no server can do the work."""

from collections.abc import Iterable
from functools import cached_property

from spamnb import limits
from spamnb.mail.marking import summary
from spamnb.server.client import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from spamnb.filtering.spam_filter import SpamFilter


class Model:
    def __init__(self, db: str) -> None:
        self._db = db
        self._may_have_server = True

    @cached_property
    def _filter(self) -> SpamFilter:
        from spamnb.filtering.spam_filter import SpamFilter

        return SpamFilter(self._db)

    def close(self) -> None:
        if "_filter" in vars(self):
            self._filter.close()

    def judge(self, message: bytes) -> tuple[str, float]:
        """The label and the probability, rounded alike with and without a server."""
        label, probability, *_ = self._summary(message).split("; ")
        return label, float(probability.removeprefix("probability="))

    def _summary(self, message: bytes) -> str:
        if self._may_have_server and (answer := ask(self._db, message)):
            return answer[0]
        # A server that hangs must not delay every message of a batch.
        self._may_have_server = False
        verdict = self._filter.classify(message[: limits.MESSAGE_BYTES])
        return summary(verdict.label, verdict.probability, verdict.reason)

    def learn(self, messages: Iterable[bytes], label: str) -> None:
        self._filter.learn_many(messages, label)

    def learn_own_verdict(self, message: bytes, label: str) -> None:
        # A guess must not overturn what the user taught.
        if label != "unsure" and self._filter.learned_as(message) is None:
            self.learn([message], label)

    def forget(self, messages: Iterable[bytes], label: str) -> None:
        """Forget those of the messages that were learned under this label."""
        self._filter.forget_many(
            each for each in messages if self._filter.learned_as(each) == label
        )
