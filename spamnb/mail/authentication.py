"""What the user's own server found out about the From domain (RFC 8601).

A sender can write Authentication-Results too, with any ID, but only below what the server adds.
So the topmost field with the server's ID is believed. OpenDKIM, OpenDMARC and SPF checkers each
add their own, and those are believed if they lie above the server's Received line, where no sender
can write. Any other field with that ID can make a message fail, but never pass.
"""

from enum import Enum
from typing import Final

from spamnb.mail.domains import in_unicode, registrable
from spamnb.mail.headers import Headers
from spamnb.mail.received import Hop
from spamnb.mail.structured import UNCLOSED, words

# Microsoft writes either this ID or none, so this name stands for both.
MICROSOFT: Final = "mx.microsoft.com"

_FIELD: Final = "authentication-results:"


class Result(Enum):
    PASS = "pass"
    FAIL = "fail"
    NONE = "none"


class _Check:
    """One method's outcome, such as "dkim=pass header.d=example.org"."""

    def __init__(self, pairs: list[str]) -> None:
        method, _, self.outcome = pairs[0].partition("=")
        self.method = method.partition("/")[0]  # a version may follow
        self._pairs = pairs

    def domain(self, *properties: str) -> str:
        """The domain in the first of these properties that is given."""
        for name in properties:
            for pair in self._pairs:
                if pair.startswith(name + "="):
                    return in_unicode(_unquoted(pair[len(name) + 1 :]).rpartition("@")[2])
        return ""


def topmost_id(headers: Headers) -> str:
    """The ID of the last server that checked this message, or "" if none did."""
    return _id_in(words(headers.first.get(_FIELD, "").lower(), ";"))


def result_for(headers: Headers, authserv_id: str, from_domain: str) -> Result:
    """PASS means that DMARC, or a DKIM signature aligned with `from_domain`, passed."""
    if not authserv_id or not from_domain or _FIELD not in headers.first:
        return Result.NONE
    server = _id_in([authserv_id.strip().lower()])
    # Mail that was sent from Microsoft has its field too, below those of the real receiver.
    if server == MICROSOFT and topmost_id(headers) != MICROSOFT:
        return Result.NONE
    believed: list[_Check] = []
    doubted: list[_Check] = []
    believed_until = -1
    for index, name in enumerate(headers.names):
        if name != _FIELD:
            continue
        field = words(headers.values[index].lower(), ";")
        if _id_in(field) != server:
            continue
        if believed_until < 0:
            believed_until = _end_of_own_fields(headers, index)
        if index >= believed_until:
            if server != MICROSOFT:  # which writes one field, so the rest are the sender's
                doubted += _checks_in(field)
        elif field[-1] == UNCLOSED:
            return Result.FAIL  # an address that the server copied has swallowed the outcome
        else:
            believed += _checks_in(field)
    domain = in_unicode(from_domain.lower())
    result = _result_of(believed, domain)
    if result is Result.NONE and _result_of(doubted, domain) is Result.FAIL:
        return Result.FAIL
    return result


def _end_of_own_fields(headers: Headers, topmost: int) -> int:
    """The index above which the sender cannot have written, given the server's topmost result."""
    for index, name in enumerate(headers.names):
        if name == "received:":
            if index > topmost:
                return index
            hop = Hop(headers.values[index])
            if hop.is_arrival() and not hop.is_from_loopback():  # loopback is a filter on this host
                break  # the results lie below it, and the sender's text may follow them directly
    return topmost + 1


def _id_in(field: list[str]) -> str:
    if not field or field[0] in (";", UNCLOSED):
        return ""
    if "=" in field[0] and not field[0].startswith('"'):
        return MICROSOFT
    # OpenDKIM and OpenDMARC can add "/" and the message's queue ID.
    return _unquoted(field[0]).partition("/")[0].removesuffix(".")


def _checks_in(field: list[str]) -> list[_Check]:
    checks: list[_Check] = []
    pairs: list[str] = []
    is_value_due = False
    for word in [*field, ";"]:
        if word == ";":
            if pairs and "=" in pairs[0]:
                checks.append(_Check(pairs))
            pairs = []
        elif pairs and (is_value_due or (word.startswith("=") and "=" not in pairs[-1])):
            pairs[-1] += word  # there may be space around "="
        else:
            pairs.append(word)
        is_value_due = bool(pairs) and pairs[-1].find("=") == len(pairs[-1]) - 1
    return checks


def _result_of(checks: list[_Check], domain: str) -> Result:
    outcomes: set[str] = set()
    for check in checks:
        if check.method == "dmarc":
            # Some name the parent domain whose policy they applied.
            named = check.domain("header.from")
            is_relevant = check.outcome == "fail" or (
                _is_aligned(named, domain) and f".{domain}".endswith(f".{named}")
            )
        elif check.method == "dkim":
            is_relevant = _is_aligned(check.domain("header.d", "header.i"), domain)
        elif check.method == "spf":
            is_relevant = _is_aligned(check.domain("smtp.mailfrom"), domain)
        else:
            is_relevant = check.method == "compauth"  # Microsoft's stand-in for a missing policy
        if is_relevant:
            outcomes.add(f"{check.method}={check.outcome}")
    if "dmarc=fail" in outcomes:
        return Result.FAIL
    if "dmarc=pass" in outcomes or "dkim=pass" in outcomes:
        return Result.PASS
    if "spf=pass" not in outcomes and outcomes & {"spf=fail", "dkim=fail", "compauth=fail"}:
        return Result.FAIL
    return Result.NONE


def _is_aligned(checked: str, domain: str) -> bool:
    """DMARC's relaxed alignment: one owner registered both."""
    return checked == domain or (bool(checked) and registrable(checked) == registrable(domain))


def _unquoted(word: str) -> str:
    return word[1:-1] if word.startswith('"') and word.find('"', 1) == len(word) - 1 else word
