"""Addresses, and the part of a host's name that somebody registered."""

from typing import Final

from mypy_extensions import i64
from publicsuffixlist import PSLFILE

_MAX_ADDRESS_CHARS: Final = 320
_MAX_KNOWN_HOSTS: Final = 20_000

_RULES: Final[set[bytes]] = set()  # the lines of the public suffix list
_KNOWN: Final[dict[str, str]] = {}


def address_in(value: str) -> str:
    """The last address in a header's value, in lower case. A display name comes before it."""
    closing = value.rfind(">")
    at = i64(value.rfind("@", 0, closing) if closing > 0 else value.find("@"))
    if at < 0:
        return ""
    start, end = at, at + 1
    while start > 0 and at - start < _MAX_ADDRESS_CHARS and _is_in_address(ord(value[start - 1])):
        start -= 1
    while end < len(value) and end - at < _MAX_ADDRESS_CHARS and _is_in_address(ord(value[end])):
        end += 1
    return value[start:end].lower()


def _is_in_address(code: i64) -> bool:
    return code > ord(" ") and code not in (
        ord('"'), ord("("), ord(")"), ord(","), ord(";"), ord("<"), ord(">")
    )  # fmt: skip


def registrable(host: str) -> str:
    """Such as "example.co.uk" for "mail.example.co.uk". The host is in lower case and Unicode."""
    found = _KNOWN.get(host)
    if found is None:
        if len(_KNOWN) >= _MAX_KNOWN_HOSTS:
            _KNOWN.clear()
        top = host.rpartition(".")[2]
        # An IP address is kept whole. `isalpha` denies the vowel signs of India's scripts.
        is_whole = host.count(".") < 2 or (top.isascii() and not top.isalpha())
        found = _KNOWN[host] = host if is_whole else _registered(host)
    return found


def _registered(host: str) -> str:
    """The public suffix and one level more. The list's own reader takes too long to load it."""
    if not _RULES:
        with open(PSLFILE, "rb") as file:
            _RULES.update(file.read().split(b"\n"))
    levels = host.lower().split(".")
    if "" in levels:
        return host
    public, suffix = 1, b""  # the longest rule that matches decides
    for count in range(1, len(levels) + 1):
        level = levels[-count].encode("utf-8", "surrogatepass")
        suffix = level + b"." + suffix if suffix else level
        if b"!" + suffix in _RULES:
            public = count - 1
        elif b"*." + suffix in _RULES:
            public = count + 1
        elif suffix in _RULES:
            public = count
    return ".".join(levels[-public - 1 :]) if public < len(levels) else host


def in_unicode(domain: str) -> str:
    """Without Punycode. Encoding instead would map look-alike letters to the real ones."""
    try:
        return domain.encode().decode("idna") if "xn--" in domain else domain
    except UnicodeError:
        return domain
