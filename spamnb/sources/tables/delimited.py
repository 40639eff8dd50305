"""Split CSV and TSV into rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from spamnb import limits
from spamnb.errors import InputError
from spamnb.sources.tables.rows import SAMPLE_ROWS, Row, quoted
from spamnb.sources.tables.words import TEXT_NAMES, label_of, plain_name

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def find_delimiter(text: TextIO, default: str) -> str:
    """The separator that sets labels and names apart, or else the one that most rows agree on."""
    text.seek(0)
    lines = list(islice(filter(str.strip, text), SAMPLE_ROWS))
    if lines and (declared := _SEP_LINE.fullmatch(lines[0])):
        return declared[1]
    csv.field_size_limit(limits.MESSAGE_BYTES)

    def evidence(delimiter: str) -> tuple[int, int]:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        split = [row for row in rows if len(row) > 1]
        if len(split) * 2 <= len(rows):
            return 0, 0
        known = sum(any(label_of(c) or plain_name(c) in TEXT_NAMES for c in row) for row in split)
        return known, max(Counter(map(len, split)).values())

    return max(default + "\t,;|", key=evidence)


def delimited_rows(text: TextIO, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank."""
    csv.field_size_limit(limits.MESSAGE_BYTES)
    # Spreadsheets quote tab-separated text, but in most other files a quote is just a character.
    return _split(text, delimiter, use_quotes=delimiter != "\t" or _quotes_pair_up(text))


def _quotes_pair_up(text: TextIO) -> bool:
    try:
        for _ in _split(text, "\t", use_quotes=True):
            pass
    except InputError:
        return False
    return True


def _split(text: TextIO, delimiter: str, use_quotes: bool) -> Iterator[Row]:
    text.seek(0)
    reader = csv.reader(
        text,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if use_quotes else csv.QUOTE_NONE,
        skipinitialspace=delimiter != "\t",
        strict=True,
    )
    # Two stray quotes would turn all the rows between them into one cell. A line that starts with
    # an amount, such as 1,000 or 0,50, is no row.
    gap = re.escape(delimiter)
    swallowed_row = re.compile(
        rf"[\r\n](?!\d,\d)(?:spam|ham|0|1){gap}|{gap}(?:spam|ham)[\r\n]", re.IGNORECASE
    )
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(map(swallowed_row.search, cells)):
                raise csv.Error("it takes in other rows")
            row = Row(line, cells)
            if row.filled and not (line == 1 and _SEP_LINE.fullmatch(delimiter.join(cells))):
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        text.seek(0)
        value = quoted(next(islice(text, line - 1, None), "").strip())
        raise InputError(
            f"line {line}: {value} has a stray quote ({error}); "
            "put the cell in quotes and double the quotes inside it"
        ) from error
