"""The host that a browser would go to, spelled in one way."""

import unicodedata
from typing import Final

from librt.strings import BytesWriter, StringWriter
from mypy_extensions import i32, i64, u8

_MAX_HOST_CHARS: Final = 253  # as in DNS
_MAX_LEVEL_CHARS: Final = 63
_MIN_HOST_CHARS: Final = 3


def is_slash(code: i64) -> bool:
    """Browsers take a backslash for one."""
    return code == ord("/") or code == ord("\\")


def host_at(url: str, start: i64) -> str:
    """The host that follows the slashes at `start`, in lower case, or "" if there is none."""
    length = i64(len(url))
    while start < length and is_slash(ord(url[start])):
        start += 1
    end = start
    is_plain = True
    while end < length:
        code = i64(ord(url[end]))
        if is_slash(code) or code == ord("?") or code == ord("#"):
            break
        end += 1
        if code == ord("@"):  # all before it is a user's name, however much it looks like a host
            start = end
        elif code == ord("%") or code > 127:
            is_plain = False
    authority = url[start:end]
    if not is_plain:
        authority = _mapped(unescaped(authority, ord("%")))
    return _name_in(authority)


def _mapped(authority: str) -> str:
    """Browsers drop invisible characters from a host, and accept wide and circled ones."""
    shown = StringWriter()
    for i in range(i64(len(authority))):
        code = i64(ord(authority[i]))
        if code < 128 or unicodedata.category(chr(code)) != "Cf":
            shown.append(i32(code))
    name = unicodedata.normalize("NFKC", shown.getvalue()[-2 * _MAX_HOST_CHARS :])
    return name.replace("。", ".")


def _name_in(authority: str) -> str:
    end: i64 = 0
    while end < len(authority) and _is_in_name(ord(authority[end])):
        end += 1
    # Proofpoint and Check Point end the link that they wrap with underscores.
    wrapper = i64(authority.find("__", 0, end))
    name = authority[: end if wrapper < 0 else wrapper].strip(".")
    if len(name) > _MAX_HOST_CHARS:
        name = name[-_MAX_HOST_CHARS:]
    return name.lower() if len(name) >= _MIN_HOST_CHARS else ""


def _is_in_name(code: i64) -> bool:
    if code > 127:
        return unicodedata.category(chr(code))[0] in "LMN"
    is_alphanumeric = ord("a") <= code | 32 <= ord("z") or ord("0") <= code <= ord("9")
    return is_alphanumeric or code == ord(".") or code == ord("-") or code == ord("_")


def unescaped(text: str, escape: i64) -> str:
    """Percent-decoding, where another character may stand for the percent sign."""
    data, result = text.encode("utf-8", "replace"), BytesWriter()
    length = i64(len(data))
    i: i64 = 0
    while i < length:
        code = i64(data[i])
        i += 1
        if code == escape and i + 1 < length:
            high, low = _hex_digit(data[i]), _hex_digit(data[i + 1])
            if high >= 0 and low >= 0:
                code = high * 16 + low
                i += 2
        result.append(u8(code))
    return result.getvalue().decode("utf-8", "replace")


def _hex_digit(code: i64) -> i64:
    if ord("0") <= code <= ord("9"):
        return code - ord("0")
    return (code | 32) - ord("a") + 10 if ord("a") <= code | 32 <= ord("f") else -1


def readable_host(host: str) -> str:
    """Punycode in Unicode, and an IPv4 address as four decimal numbers."""
    if "xn--" in host:
        return ".".join([_unicode_level(level) for level in host.split(".")])
    if ord("0") <= ord(host[0]) <= ord("9") and not host.strip("0123456789abcdefx."):
        import socket  # slow to import

        try:
            return socket.inet_ntoa(socket.inet_aton(host))
        except OSError:
            return host
    return host


def _unicode_level(level: str) -> str:
    if not level.startswith("xn--") or len(level) > _MAX_LEVEL_CHARS:
        return level
    try:
        decoded = level.removeprefix("xn--").encode("ascii").decode("punycode")
    except UnicodeError:
        return level
    # "xn--bank-" decodes to "bank", and must not get the good name of that host.
    return decoded if decoded.isprintable() and not decoded.isascii() else level
