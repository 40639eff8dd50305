"""The values of the MIME fields: a type or an encoding, and parameters such as `charset=`."""

import re
from typing import Final

from librt.strings import isalnum, isspace
from mypy_extensions import i32, i64

from spamnb.mail.charsets import decode, decode_undeclared, decode_words, is_known

_TYPE_CHARS: Final = 160


def media_type(field: str) -> str:
    """In lower case. What is no type is plain text."""
    field = field.lstrip()
    slash: i64 = 0
    end: i64 = 0
    while end < len(field) and end < _TYPE_CHARS:
        code: i32 = ord(field[end])
        if code == ord("/") and not slash:
            slash = end
        elif not (_is_in_name(code) or code == ord(".") or code == ord("+")):
            break
        end += 1
    return field[:end].lower() if 0 < slash < end - 1 else "text/plain"


def transfer_encoding(field: str) -> str:
    if "(" in field:
        field = re.sub(r"\([^()]*+\)", "", field)
    return printable(field.strip(' \t\n";').lower())


def printable(name: str) -> str:
    """Without the escaped bytes that a part's fields may have."""
    return name if name.isascii() else name.encode("utf-8", "replace").decode()


def parameters(field: str) -> dict[str, str]:
    """By name in lower case, with RFC 2231 sections joined and decoded."""
    found: dict[str, str] = {}
    sections: list[tuple[str, str, str]] = []
    position: i64 = 0
    while (equals := field.find("=", position)) >= 0:
        name = _name_before(field, position, equals)
        if not name:
            position = equals + 1
            continue
        value, position = _value_at(field, equals + 1)
        if "*" in name:
            name, _, section = name.partition("*")
            sections.append((name, section, value))
        else:
            found.setdefault(name, value)
    if sections:
        _join_sections(sections, found)
    return found


def _join_sections(sections: list[tuple[str, str, str]], found: dict[str, str]) -> None:
    """Each is a name, what follows its first "*", and a value. They may come in any order."""
    encoded: set[str] = set()
    for name, section, value in sorted(sections, key=_section_order):
        found[name] = value if section in ("", "0", "0*") else found.get(name, "") + value
        if not section or section.endswith("*"):
            encoded.add(name)
    for name in encoded:
        found[name] = _unquoted(found[name])


def _section_order(section: tuple[str, str, str]) -> tuple[int, str]:
    """As numbers sort, though it may be none."""
    digits = section[1].rstrip("*")
    return len(digits), digits


def header_text(value: str, hint: str) -> str:
    """What a client shows for a value from a part's fields."""
    if not value.isascii() or "\x1b" in value:
        value = decode_undeclared(value.encode(errors="surrogateescape"), hint)
    return decode_words(value)


def _name_before(field: str, start: i64, end: i64) -> str:
    while end > start and isspace(ord(field[end - 1])):
        end -= 1
    i = end
    while i > start and (_is_in_name(ord(field[i - 1])) or ord(field[i - 1]) == ord("*")):
        i -= 1
    return field[i:end].lower() if i > start and _is_separator(ord(field[i - 1])) else ""


def _value_at(field: str, start: i64) -> tuple[str, i64]:
    """The value, and where it ends."""
    while start < len(field) and isspace(ord(field[start])):
        start += 1
    end = start
    if start < len(field) and ord(field[start]) == ord('"'):
        end = field.find('"', start + 1)
        return (field[start + 1 :], len(field)) if end < 0 else (field[start + 1 : end], end + 1)
    while end < len(field) and not _is_separator(ord(field[end])):
        end += 1
    return field[start:end], end


def _is_in_name(code: i32) -> bool:
    return isalnum(code) or code == ord("-") or code == ord("_")


def _is_separator(code: i32) -> bool:
    return code == ord(";") or isspace(code)


def _unquoted(value: str) -> str:
    from urllib.parse import unquote_to_bytes

    *declared, text = value.split("'", 2)
    data = unquote_to_bytes(text.encode(errors="surrogateescape"))
    if declared and is_known(declared[0]):
        return decode(data, declared[0])
    return data.decode("utf-8", "surrogateescape")  # for `header_text`, if it is ever needed
