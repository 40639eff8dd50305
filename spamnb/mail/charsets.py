"""Bytes to text, with charset labels read as the web reads them."""

import binascii
import re

import webencodings

from spamnb.memo import Memo

_LABEL = re.compile(rb"""=(?:(?<=(?i:charset)=)(?:3D)?["']?|\?(?=[\w-]{2,40}\?))([\w-]+)""")
_ENCODED_WORD = re.compile(r"=\?([^?\s*]{1,40})(?:\*[\w-]{1,20})?\?([bBqQ])\?([^?]*)\?=")
_ENCODINGS = Memo(webencodings.lookup)
_BASE64_RUN = re.compile(rb"[^=]+")
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))


def decode(data: bytes, label: str = "", message: bytes = b"") -> str:
    """Decode by the label. Unlabelled text is UTF-8, or else in the charset its message names."""
    encoding = _ENCODINGS[label]
    if encoding is None:
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            named = _LABEL.search(message, 0, 1 << 15)
            encoding = (named and webencodings.lookup(named[1].decode())) or "windows-1252"
    text: str = webencodings.decode(data, encoding)[0]
    return text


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
