"""Split a JSON array, or JSON Lines, into rows, with only one value in memory at a time."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from typing import Any, NamedTuple, TextIO

from spamnb import limits
from spamnb.errors import InputError
from spamnb.sources.tables.rows import SAMPLE_ROWS, Row, quoted

_BLOCK_CHARS = 1 << 16
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes a missing value as NaN


class _Record(NamedTuple):
    unit: str
    number: int
    value: Any


def json_rows(
    text: TextIO, notify: Callable[[str], None], *, may_be_wrapped: bool
) -> tuple[list[str] | None, Iterator[Row]]:
    """The keys of the first objects, or None if the records are not objects, and the rows."""
    records = _records(_Scanner(text))
    sample = list(islice(records, SAMPLE_ROWS))
    if may_be_wrapped and len(sample) == 1 and sample[0].unit == "line":
        records = _unwrapped(sample[0], notify)
        sample = list(islice(records, SAMPLE_ROWS))
    objects = [record.value for record in sample if isinstance(record.value, dict)]
    keys = list(dict.fromkeys(chain.from_iterable(objects))) if objects else None
    return keys, (_row(record, keys) for record in chain(sample, records))


def _row(record: _Record, keys: list[str] | None) -> Row:
    unit, number, value = record
    if keys is not None and isinstance(value, dict):
        values = [value.get(key) for key in keys]
    elif keys is None and unit == "item" and isinstance(value, list | str):
        values = value if isinstance(value, list) else [value]
    else:
        raise InputError(
            f"{unit} {number}: {quoted(json.dumps(value))} is not a JSON object; "
            "write each row as one"
        )
    return Row(number, ["" if each is None else str(each) for each in values], unit, values)


def _unwrapped(lone: _Record, notify: Callable[[str], None]) -> Iterator[_Record]:
    """The rows in a file of one object, such as {"total": 2, "comments": [...]}."""
    fields = lone.value if isinstance(lone.value, dict) else {}
    arrays = [
        key
        for key, value in fields.items()
        if isinstance(value, list) and value and isinstance(value[0], dict | list)
    ]
    if len(arrays) == 1:
        notify(
            f"the rows are in {quoted(arrays[0])}; to read the whole as one, give --format jsonl"
        )
        return (_Record("item", *pair) for pair in enumerate(fields[arrays[0]], 1))
    if arrays or (fields and all(isinstance(value, dict | list) for value in fields.values())):
        raise InputError(
            "this JSON object is not one list of rows; save an array with an object for each row "
            "(in pandas, orient='records')"
        )
    return iter([lone])


def _records(scanner: _Scanner) -> Iterator[_Record]:
    if not scanner.take("["):
        while scanner.peek():
            yield _Record("line", scanner.line, scanner.value())
        return
    for number in count(1):
        if scanner.take("]"):
            break
        yield _Record("item", number, scanner.value())
        if not scanner.take(",") and scanner.peek() != "]":
            raise scanner.complaint("a comma or ] must follow an item")
    if scanner.peek():
        raise scanner.complaint("it follows the end of the array")


class _Scanner:
    """Reads signs and whole values from JSON text, a block at a time."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer, self._position = "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._position)):
            self._advance(len(self._buffer))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found[0]

    def take(self, sign: str) -> bool:
        if self.peek() != sign:
            return False
        self._position += 1
        return True

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except (ValueError, RecursionError) as error:
                # The value may only be cut off by the end of the block.
                if not self._read_more():
                    raise self.complaint(getattr(error, "msg", "it is too large")) from error
            else:
                self._advance(end)
                return value

    def complaint(self, reason: str) -> InputError:
        start = " ".join(self._buffer[self._position : self._position + 200].split())
        if not start:
            return InputError(f"line {self.line}: the JSON array is cut short; export it again")
        return InputError(f"line {self.line}: {quoted(start)} is not valid JSON ({reason})")

    def _advance(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        rest = self._buffer[self._position :]
        if len(rest) >= limits.MESSAGE_BYTES:
            raise self.complaint(f"no value ends within {limits.MESSAGE_BYTES >> 20} MB")
        # Doubling keeps the work on a long value in proportion to its length.
        block = self._text.read(max(_BLOCK_CHARS, len(rest)))
        self._buffer, self._position = rest + block, 0
        return bool(block)
