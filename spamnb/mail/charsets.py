"""Bytes to text, with charset labels read as the web reads them."""

import binascii
import re
from functools import lru_cache
from itertools import islice

import webencodings

from spamnb.memo import Memo

_LABEL = re.compile(rb"""=(?:(?<=(?i:charset)=)(?:3D)?["']?|\?(?=[\w-]{2,40}\?))([\w-]+)""")
_ENCODED_WORD = re.compile(r"=\?([^?\s*]{1,40})(?:\*[\w-]{1,20})?\?([bBqQ])\?([^?]*)\?=")
_BASE64_RUN = re.compile(rb"[^=]+")
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))


def _lookup(label: str) -> webencodings.Encoding | None:
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name == "replacement":  # that one would blank the text
        return None
    # The web reads GBK with the decoder of its superset.
    return webencodings.lookup("gb18030") if encoding.name == "gbk" else encoding


_ENCODINGS = Memo(_lookup)


def decode(data: bytes, label: str = "", message: bytes = b"") -> str:
    """Decode by the label. Unlabelled text is UTF-8, or else in the charset its message names."""
    encoding = _ENCODINGS[label]
    if encoding is None:
        try:
            return data.decode().removeprefix("\ufeff")  # the "utf-8-sig" codec is slower
        except UnicodeDecodeError:
            encoding = _ENCODINGS[named_charset(message)]
    text: str = webencodings.decode(data, encoding)[0]
    return text


def decode_unlabelled(data: bytes, fallback: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return decode(data, fallback)


def named_charset(message: bytes) -> str:
    """The first charset that a message names and that could explain bytes that are not UTF-8."""
    return _first_named(message[: 1 << 15])


@lru_cache(maxsize=1)  # every part of a message may ask
def _first_named(head: bytes) -> str:
    for named in islice(_LABEL.finditer(head), 8):
        encoding = _ENCODINGS[label := named[1].decode()]
        if encoding and not encoding.name.startswith("utf-16") and label.lower() != "us-ascii":
            return label
    return "windows-1252"


def from_base64(data: bytes) -> bytes:
    """Decode base64 whose padding may be missing, or repeated after every line."""
    if data.find(b"=", 0, len(data.rstrip()) - 2) < 0:
        try:
            return binascii.a2b_base64(data + b"==")
        except binascii.Error:
            pass
    runs = _BASE64_RUN.finditer(data.translate(None, _NOT_BASE64))
    return b"".join(
        binascii.a2b_base64(run[0] + (b"A==" if len(run[0]) % 4 == 1 else b"=="))
        for run, _ in zip(runs, range(100_000), strict=False)
    )


def decode_words(value: str) -> str:
    """Decode the RFC 2047 words in a header value."""
    if "=?" not in value:
        return value
    pieces = _ENCODED_WORD.split(value)
    text = [pieces[0]]
    pending = b""
    for i in range(1, len(pieces), 4):
        label, kind, payload, after = pieces[i : i + 4]
        data = payload.encode()
        pending += from_base64(data) if kind in "bB" else binascii.a2b_qp(data, header=True)
        adjacent = i + 4 < len(pieces) and not after.strip()
        # Mailers split a character between adjacent words, so those are decoded together.
        if not (adjacent and pieces[i + 4] == label):
            text += decode(pending, label), "" if adjacent else after
            pending = b""
    return "".join(text)
