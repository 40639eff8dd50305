"""Messages that are being judged together."""

from spamnb import limits
from spamnb.features.columns import distinct
from spamnb.features.hashing import Features
from spamnb.features.messages import add_text_or_fields
from spamnb.features.reading import add_mail
from spamnb.mail.headers import Headers
from spamnb.mail.mime import parse
from spamnb.raw import Raw
from spamnb.rows import Array


class Batch:
    """Gives what few verdicts need of a message, when it is asked for."""

    def __init__(self, messages: list[Raw]) -> None:
        self.messages = messages
        self._headers: dict[int, Headers] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A compiled class must say how it travels to a worker."""
        return Batch, (self.messages,)

    def vectors(self) -> tuple[Array, Array]:
        features = Features()
        for i, raw in enumerate(self.messages):
            if isinstance(raw, bytes):
                mail = parse(raw)
                self._headers[i] = mail.headers
                add_mail(features, mail, limits.TEXT_CHARS)
            else:
                add_text_or_fields(features, raw, limits.TEXT_CHARS)
        return distinct(features)

    def only(self, i: int) -> Batch:
        batch = Batch([self.messages[i]])
        if i in self._headers:
            batch._headers[0] = self._headers[i]
        return batch

    def headers(self, i: int) -> Headers:
        if i not in self._headers:  # it is not mail, or another process read it
            raw = self.messages[i]
            self._headers[i] = parse(raw).headers if isinstance(raw, bytes) else Headers("")
        return self._headers[i]

    def digest(self, i: int) -> bytes:
        from spamnb.filtering.lessons import identity

        return identity(self.messages[i])

    def sender_keys(self) -> list[int]:
        from spamnb.mail.sender_keys import all_keys

        return [key for i in range(len(self.messages)) for key in all_keys(self.headers(i))]
