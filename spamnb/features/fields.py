"""Choose the pieces of a message that become features, and name each one."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from spamnb import limits
from spamnb.features.folding import normalise
from spamnb.mail.charsets import decode_words
from spamnb.mail.headers import Headers, is_added_later, untagged
from spamnb.mail.mime import Part

if TYPE_CHECKING:
    from spamnb.mail.mime import Mail

# A field is a name and a text. Header fields end in a colon, so that a sender cannot forge ours.
Field = tuple[str, str]
BODY, SUBJECT_TEXT, TAGS, LINKS, HIDDEN = "", "subject:", "html>", "link>", "hidden>"

# Prose gives words, punctuation and stems. Labels give their own name and their words.
Fields = tuple[list[Field], list[Field]]

_SHAPES = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789\n\t",
    b"a" * 26 + b"A" * 26 + b"0" * 10 + b"  ",
)
_SHAPED = frozenset({"message-id:", "date:", "from:", "to:", "content-type:"})
_PLAIN, _SKIPPED, _RECEIVED, _SHAPE, _DATED, _SUBJECT, _STRAY = range(7)


def ends(text: str, limit: int) -> str:
    """The start and the end of a long text, so that padding in one place hides nothing."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - limit // 3]} {text[len(text) - limit // 3 :]}"


def text_fields(text: str, limit: int = limits.TEXT_CHARS) -> Fields:
    return [(BODY, _readable(text, limit))], [(_size("length", len(text)), "")]


def mail_fields(mail: Mail, limit: int = limits.TEXT_CHARS) -> Fields:
    prose, labels = _header_fields(mail.headers, limit)
    parts = mail.parts
    if len(parts) > limits.FULL_PARTS:
        limit = limit * limits.FULL_PARTS // len(parts)
    length = 0
    for part in parts:
        labels.append((f"part={part.type};{part.encoding[:20]};{part.charset[:20].lower()}", ""))
        if part.filename:
            labels.append(("filename=", _readable(part.filename, limits.HEADER_CHARS)))
        if part.type.startswith(("text/", "multipart/", "message/")):
            text = _visible_text(part, limits.MARKUP_CHARS // len(parts), labels)
            length += len(text)
            prose.append((BODY, _readable(text, limit)))
        else:
            labels += (f"part={part.type}", ""), (_size(part.type, part.end - part.start), "")
    labels.append((_size("length", length), ""))
    return prose, labels


def _visible_text(part: Part, limit: int, labels: list[Field]) -> str:
    text = part.text()
    # A multipart without its boundary has no type to go by.
    is_html = part.type == "text/html" or (part.type[0] == "m" and "<html" in text[:999].lower())
    if not is_html:
        return text.strip()
    from spamnb.mail.html import read_html  # compiling its patterns would slow every start

    page = read_html(ends(text, limit))
    labels.append((TAGS, _readable(text, limits.TAG_CHARS)))
    labels.append((LINKS, _readable(page.hosts, limits.HEADER_CHARS)))
    if page.hidden:
        labels.append((HIDDEN, _readable(page.hidden, limits.HEADER_CHARS)))
    return page.visible


def _header_fields(headers: Headers, limit: int) -> Fields:
    prose: list[Field] = []
    labels: list[Field] = []
    stray = []
    for spelled, value in headers:
        name, role = _role(spelled)
        if role:
            if role == _RECEIVED:
                value = value.rpartition(";")[0] or value  # its date follows the semicolon
            elif role == _SKIPPED:
                continue
            elif role == _SUBJECT:
                subject = _readable(untagged(decode_words(value)), limits.HEADER_CHARS)
                prose += (BODY, subject), (SUBJECT_TEXT, subject)
                value = ""
            elif role == _STRAY:
                stray.append(value)
                continue
            else:
                if name in _SHAPED:
                    shape = value.strip()[:40].encode("ascii", "replace").translate(_SHAPES)
                    labels.append((f"{name}shape={shape.decode()}", ""))
                if role == _DATED:
                    value = ""
        if len(value) > limits.HEADER_CHARS or "=?" in value or not value.isascii():
            value = _readable(decode_words(value), limits.HEADER_CHARS)
        labels.append((name, value))
    if stray:
        prose.append((BODY, _readable("\n".join(stray), limit)))
    return prose, labels


@lru_cache(maxsize=4096)
def _role(spelled: str) -> tuple[str, int]:
    name = spelled[:60].lower() + ":"
    if not spelled:
        return name, _STRAY
    if is_added_later(spelled):
        return name, _SKIPPED
    # People train on years of good mail and a month of Junk. Dates would teach "new is spam".
    if name.endswith(("date:", "time:")):
        return name, _DATED
    if name in _SHAPED:
        return name, _SHAPE
    return name, {"received:": _RECEIVED, "x-received:": _RECEIVED, "subject:": _SUBJECT}.get(
        name, _PLAIN
    )


def _readable(text: str, limit: int) -> str:
    if not text.isascii():
        text = normalise(ends(text, 2 * limit))
    return ends(text, limit)


def _size(what: str, size: int) -> str:
    return f"{what}<{1 << size.bit_length()}"
