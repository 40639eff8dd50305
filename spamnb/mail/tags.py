"""Read one HTML tag, and know what kind of element it names."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from spamnb.mail.entities import decoded
from spamnb.mail.spans import find

# What is true of an element.
BREAKS: Final = 1  # it separates words
BLOCK: Final = 2  # it ends a paragraph
VOID: Final = 4  # it has no content
RAW: Final = 8  # its content is not markup
UNSHOWN: Final = 16  # its content is no text of the page
GRID: Final = 32  # it holds a table's cells
TABLE_PART: Final = 64
OWN_LOOK: Final = 128  # in some clients it inherits neither colour nor size
NO_NESTING: Final = 256  # it ends an open element of its family
FALLBACK: Final = 512  # only some clients show its content

_LOWER_CASE: Final = 0x20
_SLOTS: Final = 509  # a prime, and several times the number of known names
_UNKNOWN_KEY: Final = (1 << 60) - 1
_LONGEST_NAME: Final = 40


class Element:
    """An end tag closes any element of its family, as </h2> does <h1>."""

    def __init__(self, name: str, family: i64, traits: i64) -> None:
        self.name, self.family, self.traits = name, family, traits


def _with_letter(key: i64, code: i64) -> i64:
    """A name is looked up as a number, six bits to a letter, which saves making a string of it."""
    if ord("a") <= code | _LOWER_CASE <= ord("z"):
        code &= 31
    elif code & 0xC0 == 0x80:  # the rest of a character
        return key
    elif not ord("0") <= code <= ord(":"):
        code = 63  # any other character
    if key >> 54:  # no known name has over ten letters
        return _UNKNOWN_KEY
    return key << 6 | code


def _key(name: str) -> i64:
    key: i64 = 0
    for code in name.encode():
        key = _with_letter(key, code)
    return key


class _Index:
    """Numbers by key. A dict would need each key made into an object, for every tag."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self._keys = vec[i64]([0] * _SLOTS)
        self._numbers = vec[i64]([-1] * _SLOTS)
        for name, number in numbers.items():
            slot = self._slot(_key(name))
            self._keys[slot], self._numbers[slot] = _key(name), number

    def get(self, key: i64) -> i64:
        """Negative for an unknown key."""
        return self._numbers[self._slot(key)]

    def _slot(self, key: i64) -> i64:
        keys = self._keys
        slot = key % _SLOTS
        while keys[slot] != key and keys[slot]:
            slot = (slot + 1) % _SLOTS
        return slot


def _elements(kinds: list[tuple[i64, str]]) -> list[Element]:
    found: list[Element] = []
    for traits, families in kinds:
        for family in families.split():
            number = len(found)
            for name in family.split("/"):
                found.append(Element(name, number, traits))
    return found


_ELEMENTS: Final = _elements(
    [
        (0, "span font b i u s em strong small big sub sup strike tt code html head body"),
        (0, "template xml tspan bdo"),
        (NO_NESTING, "a"),
        (BREAKS, "svg text textpath legend optgroup marquee"),
        (BREAKS | NO_NESTING, "option"),
        (BREAKS | OWN_LOOK | NO_NESTING, "button select"),
        (BREAKS | BLOCK, "p div center blockquote pre ul/ol/dl/menu/dir form fieldset address"),
        (BREAKS | BLOCK, "article aside details summary dialog figure figcaption footer header"),
        (BREAKS | BLOCK, "hgroup main nav section h1/h2/h3/h4/h5/h6"),
        (BREAKS | BLOCK | NO_NESTING, "li dd/dt"),
        (BREAKS | BLOCK | GRID | OWN_LOOK, "table"),
        (BREAKS | TABLE_PART | GRID, "tbody/thead/tfoot tr"),
        (BREAKS | TABLE_PART, "td/th/caption"),
        (BREAKS | BLOCK | VOID, "hr"),
        (BREAKS | VOID, "br img/image input embed"),
        (VOID, "area base basefont bgsound col/colgroup frame keygen link meta param source"),
        (VOID, "track wbr"),
        (RAW | UNSHOWN, "script style title"),
        (BREAKS | RAW | OWN_LOOK, "textarea xmp plaintext"),
        (BREAKS | RAW | FALLBACK, "iframe noframes noembed"),
    ]
)
_ELEMENT_INDEX: Final = _Index({each.name: number for number, each in enumerate(_ELEMENTS)})
# Other elements share these families. At worst, an end tag then closes one of them early.
_OTHER_FAMILIES: Final = 61
FAMILIES: Final = len(_ELEMENTS) + _OTHER_FAMILIES


def element(name: str) -> Element:
    return _ELEMENTS[_ELEMENT_INDEX.get(_key(name))]


# The attributes that are kept. Those on one line mean the same here.
STYLE: Final = 0
CLASS: Final = 1
ID: Final = 2
HIDDEN: Final = 3
COLOUR: Final = 4
SIZE: Final = 5
BACKGROUND_COLOUR: Final = 6
BACKGROUND_IMAGE: Final = 7
LINK: Final = 8
IMAGE: Final = 9
CONTENT: Final = 10
MEDIA: Final = 11
PLACE: Final = 12
DIRECTION: Final = 13
_NAMES: Final = [
    "style",
    "class",
    "id",
    "hidden",
    "color text",
    "size",
    "bgcolor",
    "background",
    "href xlink:href action formaction",
    "src",
    "content",
    "media",
    "x y dy",
    "dir",
]
_ATTRIBUTES: Final = _Index(
    {name: number for number, names in enumerate(_NAMES) for name in names.split()}
)
_SPANS: Final = 2 * len(_NAMES)


class Tag:
    """The tag that was read last."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.element = _ELEMENTS[0]
        self.is_self_closed = False
        self._present: i64 = 0
        self._spans = vec[i64]([0] * _SPANS)

    def has(self, attribute: i64) -> bool:
        return self._present >> attribute & 1 != 0

    def start(self, attribute: i64) -> i64:
        """Where the value of an attribute that it has is written."""
        return self._spans[2 * attribute]

    def end(self, attribute: i64) -> i64:
        return self._spans[2 * attribute + 1]

    def utf8(self, attribute: i64) -> bytes:
        return decoded(self.source[self.start(attribute) : self.end(attribute)])

    def value(self, attribute: i64) -> str:
        return self.utf8(attribute).decode() if self.has(attribute) else ""

    def read(self, start: i64, end: i64) -> i64:
        """Reads from the start of a tag's name, and returns where the tag ends."""
        source = self.source
        key: i64 = 0
        code: i64 = 0
        i = start
        while i < end:
            code = source[i]
            if code <= ord(" ") or code == ord(">") or code == ord("/"):
                break
            key = _with_letter(key, code)
            i += 1
        number = _ELEMENT_INDEX.get(key)
        if number >= 0:
            self.element = _ELEMENTS[number]
        else:
            # A name is joined to each of the element's classes, so a huge one would be slow.
            name = source[start:i].decode()
            name = name.lower() if len(name) <= _LONGEST_NAME else "?"
            self.element = Element(name, FAMILIES - 1 - key % _OTHER_FAMILIES, 0)
        self._present, self.is_self_closed = 0, False
        while i < end:
            code = source[i]
            if code == ord(">"):
                return i + 1
            self.is_self_closed = code == ord("/")
            i = i + 1 if code <= ord(" ") or code == ord("/") else self._read_attribute(i, end)
        return end

    def _read_attribute(self, start: i64, end: i64) -> i64:
        source = self.source
        key = _with_letter(0, source[start])
        code: i64 = 0
        i = start + 1
        while i < end:
            code = source[i]
            if code <= ord(" ") or code == ord("=") or code == ord(">") or code == ord("/"):
                break
            key = _with_letter(key, code)
            i += 1
        if code <= ord(" "):
            i = after_spaces(source, i, end)
        if i == end or source[i] != ord("="):
            self._keep(key, i, i)
            return i
        i = after_spaces(source, i + 1, end)
        code = source[i] if i < end else 0
        if code == ord('"') or code == ord("'"):
            stop = find(source, code, i + 1, end)
            # A quote that is never closed is read as a letter, or it would hide all the rest.
            if stop < end:
                self._keep(key, i + 1, stop)
                return stop + 1
        stop = i
        while stop < end and source[stop] > ord(" ") and source[stop] != ord(">"):
            stop += 1
        self._keep(key, i, stop)
        return stop

    def _keep(self, key: i64, start: i64, end: i64) -> None:
        attribute = _ATTRIBUTES.get(key)
        if attribute >= 0 and not self.has(attribute):
            self._present |= 1 << attribute
            self._spans[2 * attribute] = start
            self._spans[2 * attribute + 1] = end


def after_spaces(source: bytes, start: i64, end: i64) -> i64:
    while start < end and source[start] <= ord(" "):
        start += 1
    return start
