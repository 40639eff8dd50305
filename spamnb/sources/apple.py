"""Apple Mail's .emlx file: a line with the byte count, the message, and a property list."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spamnb.sources.mbox import check_size

if TYPE_CHECKING:
    from spamnb.mail.part import Part

_COUNT = re.compile(rb"([0-9]{1,10})[ \t]*\r?\n(?=From |[\w-]+:)")
_PARTIAL = ".partial.emlx"
_LEFT_OUT = re.compile(rb"(?mi)^X-Apple-Content-Length:.*\n")
_READ, _DELETED = 0x1, 0x2
_MAX_DEPTH = 20  # of parts within parts; real mail has a few levels


def is_emlx(content: bytes) -> bool:
    return _COUNT.match(content) is not None


def split_emlx(content: bytes) -> tuple[bytes, bytes]:
    """The message and the property list."""
    count, _, rest = content.partition(b"\n")
    # The count is wrong once line ends have been converted, so the list's own start comes first.
    end = rest.rfind(b"<?xml") if rest.rstrip().endswith(b"</plist>") else -1
    end = end if end >= 0 else int(count)
    return rest[:end], rest[end:]


def is_deleted(plist: bytes) -> bool:
    return bool(_number(plist, b"flags") & _DELETED)


def is_read(plist: bytes) -> bool:
    return bool(_number(plist, b"flags") & _READ)


def arrival(plist: bytes) -> float | None:
    return _number(plist, b"date-received") or None


def _number(plist: bytes, key: bytes) -> int:
    found = re.search(rb"<key>%s</key>\s*<(?:integer|real)>([0-9]{1,20})" % key, plist)
    return int(found[1]) if found else 0


def with_attachments(message: bytes, path: str) -> bytes:
    """Put back the parts of Messages/N.partial.emlx, which are decoded in Attachments/N/PART/."""
    messages, name = os.path.split(path)
    if not name.endswith(_PARTIAL):
        return message
    folder = os.path.join(messages, os.pardir, "Attachments", name.removesuffix(_PARTIAL))
    whole, copied = bytearray(), 0
    from spamnb.mail.walk import tree_of  # commands that read no mail need not load the reader

    for number, part in _leaves(tree_of(message, opens_messages=True), ()):
        start, body, end = part.head, part.start, part.end
        if mark := _LEFT_OUT.search(message, start, body):
            content = _attachment(os.path.join(folder, number))
            whole += message[copied : mark.start()] + message[mark.end() : body]
            whole += _encoded(content, part.encoding) if content else message[body:end]
            check_size(len(whole))
            copied = end
    return bytes(whole) + message[copied:]


def _leaves(
    part: Part, number: tuple[int, ...], *, is_message: bool = True
) -> Iterator[tuple[str, Part]]:
    """Each part, with its number as IMAP counts."""
    if len(number) > _MAX_DEPTH:
        return
    if part.type.startswith("multipart/"):
        for position, child in enumerate(part.children, 1):
            yield from _leaves(child, (*number, position), is_message=False)
        return
    number = (*number, 1) if is_message else number
    if part.children and not _LEFT_OUT.search(part.message, part.head, part.start):
        yield from _leaves(part.children[0], number)
    else:
        yield ".".join(map(str, number)), part


def _attachment(folder: str) -> bytes:
    """The one file in a part's folder. Mail has none for a part that it never downloaded."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    for path in (os.path.join(folder, name) for name in names if name != ".DS_Store"):
        if os.path.isfile(path):
            check_size(os.path.getsize(path))
            with open(path, "rb") as file:
                return file.read()
    return b""


def _encoded(content: bytes, encoding: str) -> bytes:
    import base64
    import quopri

    if encoding == "base64":
        return base64.encodebytes(content)
    return quopri.encodestring(content) if encoding == "quoted-printable" else content
