"""What a Received line says of one step on a message's way."""

from typing import Final

from spamnb.mail.structured import words

_LOOPBACK: Final = ("[127.0.0.1]", "[::1]", "[ipv6:::1]")


class Hop:
    def __init__(self, received: str) -> None:
        self._received = received
        clauses = words(received, ";")
        self._names_client = bool(clauses) and clauses[0].lower() == "from"
        # The client chooses the name after "from", which may be "id" or "with".
        self._clauses = clauses[2:] if self._names_client else clauses

    def is_delivery(self) -> bool:
        """RFC 3848 adds letters for TLS and a login, as in Cyrus's "LMTPA"."""
        return self._after("with").lower() in ("lmtp", "lmtpa", "lmtps", "lmtpsa")

    def is_arrival(self) -> bool:
        """Whether a mail server took the message from a client here."""
        return self._names_client and not self.is_delivery()

    def is_from_loopback(self) -> bool:
        """The client's real address ends the first comment. Exim's "helo=[::1]" is only a claim."""
        comment = self._received.partition("(")[2].partition(")")[0].lower()
        return comment.endswith(_LOOPBACK) and "=" not in comment

    def queue_id(self) -> str:
        return self._after("id")

    def _after(self, keyword: str) -> str:
        for index in range(len(self._clauses) - 1):
            if self._clauses[index].lower() == keyword:
                return self._clauses[index + 1]
        return ""
