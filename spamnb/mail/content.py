"""The text that a part of a message carries. Nothing in it is run or fetched."""

import re
from typing import Final

from spamnb import limits
from spamnb.mail.charsets import decode, decode_undeclared, is_known
from spamnb.mail.mime import parse
from spamnb.mail.parameters import header_text
from spamnb.mail.part import Part

_HTML_TYPES: Final = ("text/html", "application/xhtml+xml", "image/svg+xml")
_HTML_NAMES: Final = (".html", ".htm", ".shtml", ".xhtml", ".svg")
_HTML_TAG: Final = rb"(?i)<(?:!doctype html|html|svg|head|body|meta|script|style|div|form|p|a)[\s>]"
_META_CHARSET: Final = rb"""(?i)<meta\s[^<>]*?charset\s*=\s*["']?([\w-]{1,40})"""
_META_BYTES: Final = 4096
_HTML_TAG_CHARS: Final = 999  # an <html> so near the start makes a page of a text with no type
_SIGNED_DATA: Final = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"  # its object identifier
_SIGNED_DATA_BYTES: Final = 20  # it follows one tag and one length
_LEADING: Final = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # white space and byte order marks


class Content:
    def __init__(self, text: str, is_html: bool = False) -> None:
        self.text, self.is_html = text, is_html


def contents(part: Part, limit: int, depth: int = 0) -> list[Content]:
    """No more than about `limit` characters are dug out of an attachment."""
    found = _own_contents(part, limit, depth)
    if part.subject:
        subject = header_text(part.subject[: limits.HEADER_CHARS * 4], part.charset)
        return [Content(subject), *found]
    return found


def _own_contents(part: Part, limit: int, depth: int) -> list[Content]:
    most = limits.ENCODED_FACTOR * limit
    if part.type == "text/plain" and not part.filename:
        return [Content(part.text(most))]
    if part.type in _HTML_TYPES:
        return [_page(part, most)]
    # Senders declare what they like, and a client opens a file by its name or its first bytes.
    name, start = part.filename.lower(), part.first_bytes(limits.SNIFFED_BYTES)
    opening = start.lstrip(_LEADING)
    if name.endswith(_HTML_NAMES) or (opening[:1] == b"<" and _has_html_tag(opening)):
        return [_page(part, most)]
    if part.type == "text/calendar" or opening[:15].upper() == b"BEGIN:VCALENDAR":
        return _invitation(part, limit)
    if opening.startswith(b"%PDF-") or (name.endswith(".pdf") and b"%PDF-" in start):
        from spamnb.mail.pdf import read_pdf

        return [Content(read_pdf(part.content(most), limit))]
    if depth < limits.ENCODED_DEPTH and part.is_message():
        return _enclosed(part.content(most).lstrip(b"\r\n"), limit, depth)
    if depth < limits.ENCODED_DEPTH and _SIGNED_DATA in start[:_SIGNED_DATA_BYTES]:
        from spamnb.mail.smime import signed_content

        return _enclosed(signed_content(part.content(most)), limit, depth)
    if not part.type.startswith(("text/", "multipart/", "message/")):
        return []
    text = part.text(most)
    # A multipart without its boundary has no type to go by.
    has_no_type = not part.type.startswith("text/")
    return [Content(text, has_no_type and "<html" in text[:_HTML_TAG_CHARS].lower())]


def _has_html_tag(start: bytes) -> bool:
    return re.search(_HTML_TAG, start.replace(b"\0", b"")) is not None  # also in UTF-16


def _page(part: Part, most: int) -> Content:
    data = part.content(most)
    if is_known(part.charset):
        return Content(decode(data, part.charset), True)
    meta = None if data.isascii() else re.search(_META_CHARSET, data[:_META_BYTES])
    return Content(decode_undeclared(data, meta[1].decode() if meta else ""), True)


def _invitation(part: Part, limit: int) -> list[Content]:
    from spamnb.mail.calendar import read_calendar

    text, html = read_calendar(part.content(limit), part.charset)
    return [Content(text), Content(html, True)] if html else [Content(text)]


def _enclosed(message: bytes, limit: int, depth: int) -> list[Content]:
    """The subject and the parts of a message that had to be decoded first."""
    if not message:
        return []
    share = max(limit * limits.ENCLOSED_PARTS // limits.MARKUP_CHARS, 1)
    # An attached report is read whole, as it is where it is not encoded.
    mail = parse(message, reports=0, lines=limits.BOUNDARY_LINES * share // limits.ENCLOSED_PARTS)
    parts = mail.parts
    if len(parts) > 2 * share:
        parts = parts[:share] + parts[-share:]
    if parts:
        parts[0].subject = mail.headers.first.get("subject:", parts[0].subject)
    found = [each for part in parts for each in contents(part, limit // len(parts), depth + 1)]
    if "" in mail.headers.first:  # lines with no name, as when bare text was signed
        fields = zip(mail.headers.names, mail.headers.values, strict=True)
        found.append(Content("\n".join([value for name, value in fields if not name])))
    return found
