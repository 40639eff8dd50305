"""Choose the pieces of a message that become features, and name each one."""

from itertools import compress

from spamnb import limits
from spamnb.features.folding import is_mostly_blank, normalise, squeezed
from spamnb.mail.charsets import decode_words
from spamnb.mail.headers import ADDED_LATER, Headers, untagged
from spamnb.mail.mime import Mail, Part
from spamnb.memo import Memo

# Only headers' names end in a colon, so a sender cannot forge the other fields.
BODY, SUBJECT_TEXT, TAGS, LINKS, HIDDEN = "", "subject:", "html>", "link>", "hidden>"


class Fields:
    """Named texts. Prose gives words, pairs and stems; a label gives its name and its words."""

    __slots__ = ("label_names", "labels", "prose", "prose_names")

    def __init__(self, label_names: list[str], labels: list[str]) -> None:
        self.label_names = label_names
        self.labels = labels
        self.prose_names: list[str] = []
        self.prose: list[str] = []

    def add_prose(self, name: str, text: str, limit: int) -> None:
        self.prose_names.append(name)
        kept = _readable(text, limit)
        if len(text) > limit and is_mostly_blank(kept, limit):  # what shows may lie in the middle
            kept = _readable(squeezed(ends(text, limits.BLANK_FACTOR * limit)), limit)
        self.prose.append(kept)

    def add_label(self, name: str, text: str = "", limit: int = limits.HEADER_CHARS) -> None:
        self.label_names.append(name)
        self.labels.append(text and _readable(text, limit))


_SHAPES = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789\n\t",
    b"a" * 26 + b"A" * 26 + b"0" * 10 + b"  ",
)
_SHAPED = [(f"{n}:", f"{n}:shape=") for n in ("message-id", "date", "from", "to", "content-type")]


def ends(text: str, limit: int) -> str:
    """The start and the end of a long text, so that padding in one place hides nothing."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - limit // 3]} {text[len(text) - limit // 3 :]}"


def text_fields(text: str, limit: int = limits.TEXT_CHARS) -> Fields:
    fields = Fields([_size("length", len(text))], [""])
    fields.add_prose(BODY, text, limit)
    return fields


def mail_fields(mail: Mail, limit: int = limits.TEXT_CHARS) -> Fields:
    fields = _header_fields(mail.headers, limit)
    parts = mail.parts
    if len(parts) > limits.FULL_PARTS:
        limit = max(limit * limits.FULL_PARTS // len(parts), 1)
    length = 0
    for part in parts:
        fields.add_label(f"part={part.type};{part.encoding[:20]};{part.charset[:20].lower()}")
        if part.filename:
            fields.add_label("filename=", part.filename)
        if part.type.startswith(("text/", "multipart/", "message/")):
            text = _visible_text(part, limits.MARKUP_CHARS // len(parts), fields)
            length += len(text)
            fields.add_prose(BODY, text, limit)
        else:
            fields.add_label(_size(part.type, part.end - part.start))
    fields.add_label(_size("length", length))
    return fields


def _visible_text(part: Part, limit: int, fields: Fields) -> str:
    text = part.text()
    # A multipart without its boundary has no type to go by.
    is_html = part.type == "text/html" or (part.type[0] == "m" and "<html" in text[:999].lower())
    if not is_html:
        return text.strip()
    from spamnb.mail.html import read_html  # compiling its patterns would slow every start

    page = read_html(ends(text, limit))
    fields.add_label(TAGS, text, limits.TAG_CHARS)
    fields.add_label(LINKS, page.hosts)
    if page.hidden:
        fields.add_label(HIDDEN, page.hidden)
    return page.visible


def _header_fields(headers: Headers, limit: int) -> Fields:
    # A message has dozens of headers, so this works on whole lists where it can.
    roles = list(map(_ROLES.__getitem__, headers.names))
    cut = limits.HEADER_CHARS
    texts = [
        (value if role == _WORDS else value.rsplit(";", 1)[0] if role == _HOP else "")[:cut]
        for role, value in zip(roles, headers.values)  # noqa: B905 (strict costs time)
        if role
    ]
    if not headers.is_plain:
        texts = [
            text if text.isascii() and "=?" not in text else _readable(decode_words(text), cut)
            for text in texts
        ]
    names = list(compress(headers.names, roles))

    # The way that a value is laid out gives away the program that wrote it.
    for name, prefix in _SHAPED:
        if value := headers.first.get(name):
            names.append(prefix + value[:40].encode("ascii", "replace").translate(_SHAPES).decode())
            texts.append("")

    fields = Fields(names, texts)
    if subject := headers.first.get("subject:", ""):
        subject = _readable(untagged(decode_words(subject)), cut)
        fields.prose_names += SUBJECT_TEXT, BODY
        fields.prose += subject, subject
    if "" in headers.first:
        stray = (
            value for name, value in zip(headers.names, headers.values, strict=True) if not name
        )
        fields.add_prose(BODY, "\n".join(stray), limit)
    return fields


_LEFT_OUT, _WORDS, _NAME_ONLY, _HOP = range(4)


def _role(name: str) -> int:
    if name in ("", ADDED_LATER):
        return _LEFT_OUT
    # A list's other headers say the same again, and would outvote what was posted to it.
    if name.startswith("list-") and name not in ("list-id:", "list-unsubscribe:"):
        return _LEFT_OUT
    # People train on years of good mail and a month of Junk. Dates would teach "new is spam".
    if name.endswith(("date:", "time:")) or name == "subject:":
        return _NAME_ONLY
    return _HOP if name.endswith("received:") else _WORDS  # a hop's date follows its semicolon


_ROLES = Memo(_role)


def _readable(text: str, limit: int) -> str:
    if not text.isascii():
        text = normalise(ends(text, 2 * limit))
    return text if len(text) <= limit else ends(text, limit)


def _size(what: str, size: int) -> str:
    return f"{what}<{1 << size.bit_length()}"
