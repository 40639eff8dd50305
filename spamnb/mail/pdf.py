"""A PDF's links, title, producer and plainly encoded text, found in one pass over the file.

Cross-references and fonts are not consulted, so damage does no harm, and text that needs its
font's own table to be read is left out.
"""

import binascii
import re
import zlib
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spamnb import limits

_STREAM: Final = rb"stream(?<!endstream)(?:\r\n?|\n)"
_FACT: Final = rb"/(?:URI|Title|Producer)\s*+[(<](?!<)"
# Images, fonts, colour profiles, embedded files, cross-references and metadata.
_NO_TEXT: Final = (
    rb"/(?:Image|Length1|Type1C|CIDFontType0C|OpenType|N|EmbeddedFile|XRef|XML|FunctionType)[\s/>]"
)
_DICTIONARY_BYTES: Final = 2000
_CHARS_PER_STREAM: Final = 100  # a PDF with a small share of the message gets fewer streams
# A move of so many thousandths of the font's size is a space, and a smaller one is kerning.
_WORD_GAP: Final = 150
_ESCAPES: Final = {ord("n"): 10, ord("r"): 13, ord("t"): 9, ord("b"): 8, ord("f"): 12}


def read_pdf(data: bytes, limit: int) -> str:
    objects: list[bytes] = []
    pages: list[str] = []
    # Each kind has its own allowance, since links are often packed after the last page.
    page_bytes = object_bytes = min(limit, limits.PDF_STREAM_BYTES)
    position = 0
    keyword = re.compile(_STREAM)
    for _ in range(min(limits.PDF_STREAMS, limit // _CHARS_PER_STREAM)):
        found = keyword.search(data, position)
        if found is None:
            break
        objects.append(data[position : found.start()])
        dictionary = objects[-1][-_DICTIONARY_BYTES:].rpartition(b"obj")[2]
        start, position = found.end(), data.find(b"endstream", found.end())
        if position < 0:
            position = len(data)
        if b"/ObjStm" in dictionary:
            objects.append(_unpacked(data[start:position], dictionary, object_bytes))
            object_bytes -= len(objects[-1])
        elif page_bytes > 0 and _may_have_text(dictionary):
            page = _unpacked(data[start:position], dictionary, page_bytes)
            page_bytes -= len(page)
            pages.append(_shown_text(page) if b"BT" in page else "")
    objects.append(data[position:])
    source = b"\n".join(objects)
    if re.search(rb"/Encrypt[\s<]", source):  # its strings would be noise
        return ""
    return "\n".join([*pages, *_facts(source, min(limit, limits.PDF_STREAM_BYTES))]).strip()


def _may_have_text(dictionary: bytes) -> bool:
    """A form draws text, even if its resources name images."""
    return b"/Form" in dictionary or not re.search(_NO_TEXT, dictionary)


def _unpacked(stream: bytes, dictionary: bytes, most: int) -> bytes:
    if most <= 0:
        return b""
    try:
        for name in re.findall(rb"/(\w+)Decode\b", dictionary)[:2]:
            if name == b"Flate":
                stream = zlib.decompressobj().decompress(stream, most)
            elif name == b"ASCII85":
                from base64 import a85decode

                stream = a85decode(stream[:most].partition(b"~")[0])
            else:
                return b""
    except zlib.error, ValueError:
        # Zeros use up some of the allowance, or damaged streams could be unpacked without end.
        return bytes(min(most, max(len(stream), most // 8)))
    return stream[:most]


def _facts(source: bytes, most: int) -> list[str]:
    facts: list[str] = []
    position: i64 = 0
    key = re.compile(_FACT)
    while most > 0 and (found := key.search(source, position)):
        value, position = _string(source, found.end() - 1, min(found.end() + most, len(source)))
        most -= position - found.start()
        facts.append(value.decode(_codec_of(value), "replace"))
    return list(dict.fromkeys(facts))


def _codec_of(string: bytes) -> str:
    if string.startswith((b"\xfe\xff", b"\xff\xfe")):
        return "utf-16"
    return "utf-8-sig" if string.startswith(b"\xef\xbb\xbf") else "cp1252"


def _shown_text(page: bytes) -> str:
    """The strings of a content stream, with a space wherever the pen moves on."""
    text = BytesWriter()
    end = i64(len(page))
    i: i64 = 0
    gap: i64 = -1  # the digits so far of a negative number
    is_in_array = False
    dictionaries: i64 = 0
    while i < end:
        code: i64 = page[i]
        following: i64 = page[i + 1] if i + 1 < end else 0
        if code == following and (code == ord("<") or code == ord(">")):
            dictionaries = max(dictionaries + (1 if code == ord("<") else -1), 0)
            i += 2
            continue
        if gap >= 0 and ord("0") <= code <= ord("9"):
            gap = min(gap * 10 + code - ord("0"), _WORD_GAP)
        else:
            if gap == _WORD_GAP:
                text.append(ord(" "))
            gap = 0 if code == ord("-") and is_in_array else -1
        if code == ord("(") or code == ord("<"):
            string, i = _string(page, i, end)
            if not dictionaries and _is_plain(string):
                if _starts_line(page, i):
                    text.append(ord(" "))
                text.write(string)
            continue
        if code == ord("[") or code == ord("]"):
            is_in_array = code == ord("[")
        elif _moves_pen(code, following):
            text.append(ord(" "))
        i += 1
    words = text.getvalue().decode("cp1252", "replace").split()
    shown = " ".join(words)
    # A font that numbers its glyphs from "!" gives mostly punctuation.
    return shown if 2 * len(re.sub(r"[\w ]+", "", shown)) < len(shown) - len(words) else ""


def _moves_pen(code: i64, following: i64) -> bool:
    if code == ord("T"):
        return following in (ord("d"), ord("D"), ord("m"), ord("*"))
    return code == ord("E") and following == ord("T")


def _starts_line(page: bytes, end: i64) -> bool:
    """Whether the string that ends here is for one of the two operators that begin a new line."""
    while end < len(page) and page[end] == ord(" "):
        end += 1
    return end < len(page) and (page[end] == ord("'") or page[end] == ord('"'))


def _is_plain(string: bytes) -> bool:
    """Glyph numbers are often below 32. In text only a ligature or a line break is."""
    controls: i64 = 0
    for i in range(i64(len(string))):
        if string[i] < 32:
            controls += 1
    return 3 * controls <= len(string)


def _string(data: bytes, start: i64, end: i64) -> tuple[bytes, i64]:
    """The string that opens at `start`, and where it ends."""
    if data[start] == ord("("):
        return _literal(data, start + 1, end)
    close: i64 = data.find(b">", start, end)
    if close < 0:
        return b"", end
    digits = b"".join(data[start + 1 : close].split())
    try:
        return binascii.a2b_hex(digits + b"0" * (len(digits) % 2)), close + 1
    except binascii.Error:
        return b"", close + 1


def _literal(data: bytes, i: i64, end: i64) -> tuple[bytes, i64]:
    string = BytesWriter()
    depth: i64 = 1
    while i < end:
        code: i64 = data[i]
        i += 1
        if code == ord("\\") and i < end:
            code, i = _escaped(data, i, end)
        elif code == ord("("):
            depth += 1
        elif code == ord(")"):
            depth -= 1
            if not depth:
                break
        if code >= 0:
            string.append(code)
    return string.getvalue(), i


def _escaped(data: bytes, start: i64, end: i64) -> tuple[i64, i64]:
    """The byte that the escape after a backslash means, or -1 for none, and where it ends."""
    code: i64 = 0
    i = start
    while i < end and i < start + 3 and ord("0") <= data[i] <= ord("7"):
        code = code * 8 + data[i] - ord("0")
        i += 1
    if i > start:
        return code & 0xFF, i
    if data[i] == ord("\r") or data[i] == ord("\n"):
        return -1, i + (2 if data[i : i + 2] == b"\r\n" else 1)
    return _ESCAPES.get(data[i], data[i]), i + 1
