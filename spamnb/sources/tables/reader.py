"""Read CSV, TSV and JSON of short texts, one message a row."""

import codecs
import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import chardet

from spamnb.errors import InputError, MissingInputError, printable
from spamnb.features.fields import TEXT, tidy_fields
from spamnb.raw import Fields
from spamnb.sources.compression import unpacked
from spamnb.sources.mailboxes import Item
from spamnb.sources.tables.columns import Columns
from spamnb.sources.tables.delimited import delimited_rows, find_delimiter
from spamnb.sources.tables.header import find_start, names_a_column
from spamnb.sources.tables.json_rows import json_rows
from spamnb.sources.tables.rows import SAMPLE_ROWS, Row, quoted
from spamnb.sources.tables.words import label_of, plain_name


class Choices(NamedTuple):
    """What the user has settled. The table itself shows the rest."""

    format: str = "csv"
    text_column: str | None = None
    fields: tuple[str, ...] = ()
    label_column: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    keep_empty: bool = False  # an empty text teaches nothing, but every row can have a verdict


def read_table(path: str, choices: Choices, notify: Callable[[str], None]) -> Iterator[Item]:
    """Yield the rows of a table. `notify` is told of the columns, titles and empty texts."""
    shown = printable(path)
    try:
        with _open_text(path, choices) as text:
            for row, message, label in _entries(text, choices, lambda n: notify(f"{shown}: {n}")):
                yield Item(f"{path}:{row.number}", message, label)
    except InputError as error:
        raise InputError(f"{shown}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{shown}: {error}; give the right --encoding") from error
    except OSError as error:
        raise MissingInputError(f"{shown}: {error.strerror or error}") from error


@contextmanager
def _open_text(path: str, choices: Choices) -> Iterator[TextIO]:
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if file.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError("this is a workbook or a zip archive; save the table as CSV")
        file = unpacked(file, file.peek()) or file
        if choices.format == "json":
            # JSON is Unicode by its standard, so the first bytes tell, and the rest is streamed.
            encoding = choices.encoding or json.detect_encoding(file.peek(4))
        else:
            # All the bytes count, because the first one that is not ASCII may be in the last row.
            data = file.read()
            file, encoding = io.BytesIO(data), choices.encoding or _detect_encoding(data)
        try:
            # Excel starts UTF-8 with a byte order mark, which is no part of the first cell.
            is_utf8 = codecs.lookup(encoding).name == "utf-8"
            text = io.TextIOWrapper(file, "utf-8-sig" if is_utf8 else encoding)
        except LookupError as error:
            raise InputError(f"{quoted(encoding)} is no known --encoding; try utf-8") from error
        stack.callback(text.detach)  # or it would close stdin
        yield text


def _detect_encoding(data: bytes) -> str:
    encoding = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError("this does not look like text; if it is, give --encoding")
    return encoding


def _entries(
    text: TextIO, choices: Choices, notify: Callable[[str], None]
) -> Iterator[tuple[Row, str | Fields, str | None]]:
    """Each row with its message and label."""
    if choices.format in ("json", "jsonl"):
        delimiter = None
        names, rows = json_rows(text, notify, may_be_wrapped=choices.format == "json")
    else:
        delimiter = _delimiter(text, choices)
        names, rows = None, delimited_rows(text, delimiter)
    sample = list(islice(rows, SAMPLE_ROWS))
    if sample and names is None:
        names, sample = _split_header(sample, choices, notify)
    if not sample:
        return
    columns = Columns(names or [], sample)
    fields = columns.fields(choices.fields)
    text_columns = columns.text(choices.text_column, fields)
    label_column = columns.label(choices.label_column, text_columns, fields)
    notify(columns.describe(text_columns, fields, label_column))
    last = max(columns.width - 1, *text_columns, *fields.values(), label_column or 0)
    for row in chain(sample, rows):
        if delimiter and any(map(str.strip, row.cells[last + 1 :])):
            row = _rejoin(row, last, delimiter, is_text=last in text_columns)
        if min(text_columns, default=0) >= len(row.cells):
            raise InputError(
                f"{row.place}: {quoted(', '.join(row.filled))} has no text; "
                "mend the row, or give --text-column"
            )
        message = _message(row, text_columns, fields)
        if not message:
            notify(f"{row.place}: the text is empty{'' if choices.keep_empty else '; skipped'}")
        if message or choices.keep_empty:
            yield row, message, None if label_column is None else _label(row, label_column)


def _message(row: Row, text_columns: list[int], fields: dict[str, int]) -> str | Fields:
    text = "\n".join(filter(None, (row.cell(column).strip() for column in text_columns)))
    if not fields:
        return text
    values = {name: row.value(column) for name, column in fields.items()}
    try:
        return tidy_fields(values | {TEXT: text})
    except TypeError as error:
        raise InputError(f"{row.place}: {error}") from error


def _delimiter(text: TextIO, choices: Choices) -> str:
    if choices.delimiter is None:
        return find_delimiter(text, "\t" if choices.format == "tsv" else ",")
    if choices.delimiter in ("tab", r"\t"):
        return "\t"
    if len(choices.delimiter) != 1 or choices.delimiter in '"\r\n ':
        raise InputError(f"--delimiter {quoted(choices.delimiter)} must be one sign, or 'tab'")
    return choices.delimiter


def _split_header(
    rows: list[Row], choices: Choices, notify: Callable[[str], None]
) -> tuple[list[str], list[Row]]:
    """The column names, if any, and the rows of data."""
    given = ",".join([choices.text_column or "", choices.label_column or "", *choices.fields])
    chosen = [part.rpartition("=")[2] for part in given.split(",")]
    names = {plain_name(name) for name in chosen if name and not name.isdecimal()}
    start, has_header = find_start(rows, choices.header, names)
    for title in rows[:start]:
        notify(f"{title.place}: skipped the title {quoted(' '.join(title.filled))}")
    if not has_header:
        return [], rows[start:]
    header = rows[start]
    if not (choices.header or names_a_column(header, names)):
        notify(
            f"{header.place}: took {quoted(', '.join(header.filled))} for column names; "
            "if it is a message, give --no-header"
        )
    return header.cells, rows[start + 1 :]


def _rejoin(row: Row, last: int, delimiter: str, is_text: bool) -> Row:
    """Put together a text that was split at separators of its own."""
    if not is_text:
        raise InputError(
            f"{row.place}: {quoted(row.filled[-1])} lies beyond the last column; "
            f"put quotes around text that contains {delimiter!r}"
        )
    return Row(row.number, [*row.cells[:last], delimiter.join(row.cells[last:]).rstrip(delimiter)])


def _label(row: Row, column: int) -> str:
    if label := label_of(row.cell(column)):
        return label
    raise InputError(
        f"{row.place}: {quoted(row.cell(column))} is not a label; write spam/ham, 1/0 or "
        "true/false, or give --label-column (or --header, if this row names the columns)"
    )
