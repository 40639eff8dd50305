"""Pad a message with harmless words, as spammers do, and leave its MIME as valid as it was."""

import base64
import email
import email.policy
import quopri
import re
from collections.abc import Callable, Iterator
from email.message import Message
from typing import NamedTuple

_KEEP_HEADERS = email.policy.compat32.clone(max_line_length=0, mangle_from_=False)
_ENCODERS = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
_WORD = re.compile(rb"(?<!\S)[a-z]{3,15}(?!\S)")
_WORDS_PER_LINE = 8


def _at_start(body: bytes, padding: bytes) -> bytes:
    tag = re.search(rb"(?i)<body\b[^>]*>", body)
    position = tag.end() if tag else 0
    return body[:position] + padding + body[position:]


def _at_end(body: bytes, padding: bytes) -> bytes:
    tag = re.search(rb"(?i)</body\s*>", body)
    position = tag.start() if tag else len(body)
    return body[:position] + padding + body[position:]


class Style(NamedTuple):
    insert: Callable[[bytes, bytes], bytes]
    template: bytes
    part_types: tuple[str, ...]


ANY_TEXT = ("text/plain", "text/html")
HTML = ("text/html",)
# Hidden words go first, where they also push the real text away from a filter that stops early.
STYLES = {
    "appended": Style(_at_end, b"\n%s\n", ANY_TEXT),
    "prepended": Style(_at_start, b"\n%s\n", ANY_TEXT),
    "display:none": Style(_at_start, b'<div style="display:none">\n%s\n</div>', HTML),
    "white text": Style(_at_start, b'<font color="#ffffff">\n%s\n</font>', HTML),
}


def has_part(message: bytes, part_types: tuple[str, ...]) -> bool:
    return bool(list(_parts(email.message_from_bytes(message), part_types)))


def body_words(message: bytes) -> list[bytes]:
    parts = _parts(email.message_from_bytes(message), ("text/plain",))
    return [word for part in parts for word in _WORD.findall(part.get_payload(decode=True))]


def pad(message: bytes, words: list[bytes], style: Style) -> bytes:
    """Add the words to every part that suits the style, in that part's transfer encoding."""
    starts = range(0, len(words), _WORDS_PER_LINE)
    text = b"\n".join(b" ".join(words[start : start + _WORDS_PER_LINE]) for start in starts)
    parsed = email.message_from_bytes(message, policy=_KEEP_HEADERS)
    for part in _parts(parsed, style.part_types):
        body = style.insert(part.get_payload(decode=True), style.template % text)
        encode = _ENCODERS.get(str(part["Content-Transfer-Encoding"]).strip().lower(), bytes)
        part.set_payload(encode(body).decode("ascii", "surrogateescape"))
    return parsed.as_bytes(unixfrom=parsed.get_unixfrom() is not None)


def _parts(message: Message, part_types: tuple[str, ...]) -> Iterator[Message]:
    return (part for part in message.walk() if part.get_content_type() in part_types)
