"""A message's identity, which stays the same through delivery and export."""

import hashlib
import re
from itertools import islice
from typing import Final

import webencodings

from spamnb.mail.charsets import decode_words
from spamnb.mail.headers import Headers, content_start, header_block, untagged
from spamnb.mail.mime import Mail

# Only what the sender wrote. Servers and mailboxes add too many other fields to list.
_AUTHORED: Final = frozenset({"message-id:", "date:", "from:", "to:", "cc:", "subject:", ""})
_WHITESPACE: Final = b" \t\r\n"


def mail_identity(mail: Mail) -> bytes:
    """A digest that ignores line endings, folding, mbox quoting and added fields."""
    message, headers, body_start = mail.raw, mail.headers, mail.body_start
    if message is not mail.message or not headers.is_utf8:
        headers, body_start = _frozen_split(message)
    fields: list[str] = []
    for i, name in enumerate(headers.names):
        if name in _AUTHORED:
            value = headers.values[i]
            if name == "subject:":
                value = untagged(decode_words(value, _frozen_decode))
            if name or value:
                fields.append(name + value)
    fields.sort()
    digest = hashlib.sha256("\0".join(fields).encode().translate(None, _WHITESPACE) + b"\0\0")
    body: bytes = message[body_start:].translate(None, _WHITESPACE)
    digest.update(_unquoted(body))
    return digest.digest()[:16]


def _unquoted(body: bytes) -> bytes:
    """Without any ">" in front of a "From"."""
    if ord(">") not in body:
        return body
    pieces: list[bytes] = body.split(b">From")
    for i in range(len(pieces) - 1):
        pieces[i] = pieces[i].rstrip(b">")
    return b"From".join(pieces)


def text_identity(text: str) -> bytes:
    return hashlib.sha256(b"\xff" + text.encode(errors="surrogatepass")).digest()[:16]


# Ledgers store identities, and an identity is a digest of decoded fields. So the decoding below
# must never change, even where it is wrong, nor depend on the version of a detector. The same
# holds for how `decode_words` joins words, and for the tags that `untagged` removes.

_NAMED_CHARSET: Final = rb"""=(?:(?<=(?i:charset)=)(?:3D)?["']?|\?(?=[\w-]{2,40}\?))([\w-]+)"""
_SEARCHED_BYTES: Final = 32768
_SEARCHED_CHARSETS: Final = 8
_SEPARATE_LINES: Final = 200  # the rest of a header block is decoded as one


def _frozen_split(message: bytes) -> tuple[Headers, int]:
    block, body = header_block(message, content_start(message), len(message))
    if body == len(message) and b"\r\r" in message and b"\r\n" not in message:
        return _frozen_split(message.replace(b"\r", b"\n"))
    try:
        return Headers(block.decode()), body
    except UnicodeDecodeError:
        return Headers(_frozen_lines(block, message)), body


def _frozen_lines(block: bytes, message: bytes) -> str:
    """Each line is UTF-8, or else in the first charset that the message names."""
    found = re.finditer(_NAMED_CHARSET, message[:_SEARCHED_BYTES])
    named = [each[1].decode() for each in islice(found, _SEARCHED_CHARSETS)]
    usable = [charset for charset in named if _could_be_8_bit(charset)]
    lines: list[str] = []
    for line in block.split(b"\n", _SEPARATE_LINES):
        try:
            lines.append(line.decode())
        except UnicodeDecodeError:
            lines.append(_frozen_decode(line, usable[0] if usable else ""))
    return "\n".join(lines)


def _could_be_8_bit(charset: str) -> bool:
    name = _web_name(charset)
    return bool(name) and not name.startswith("utf-16") and charset.lower() != "us-ascii"


def _frozen_decode(data: bytes, charset: str) -> str:
    name = _web_name(charset)
    if not name:
        try:
            return data.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            name = "windows-1252"
    text: str = webencodings.decode(data, "gb18030" if name == "gbk" else name)[0]
    return text


def _web_name(charset: str) -> str:
    encoding = webencodings.lookup(charset)
    return "" if encoding is None or encoding.name == "replacement" else str(encoding.name)
