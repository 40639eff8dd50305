"""Turn the paths on a command line into a stream of messages."""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

import click

from spamnb.cli.options import notify, table_choices
from spamnb.errors import InputError, MissingInputError
from spamnb.raw import Raw
from spamnb.sources import compression
from spamnb.sources.mailboxes import (
    Item,
    is_index,
    read_account,
    read_index,
    read_numbered,
    read_path,
)
from spamnb.sources.places import Place, locate

_TABLE_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_MAIL_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:>?From |[\w.-]+[ \t]*:)")
_HEAD_BYTES = 4096


def read_all(
    paths: Sequence[str],
    *,
    labels: bool = True,
    taken_for: str | None = None,
    whole_accounts: bool = False,
) -> Iterator[Item]:
    """The messages at the paths, or on stdin. Those in an index or a table come with labels.

    With `labels` off, a table's labels are not read, so that bad ones do no harm. `taken_for`
    leaves out the folders that do not suit that label. `whole_accounts` reads all that `sync` does.
    """
    if not paths and sys.stdin and sys.stdin.isatty():
        raise click.UsageError("Name a message, mailbox or folder, or pipe mail in.")
    if sys.stdin is None and (not paths or "-" in paths):
        raise MissingInputError("stdin is closed")
    places = [locate(path) for path in paths or ["-"]]  # before any work is done
    return _read_places(places, labels, taken_for, whole_accounts)


def _read_places(
    places: Sequence[Place], labels: bool, taken_for: str | None, whole_accounts: bool
) -> Iterator[Item]:
    any_text = table_choices().get("format") == "mail"
    picked: dict[str, dict[int, Item]] = {}
    for path, number in places:
        if number:
            if path not in picked:  # one pass serves all the numbers in a file
                numbers = {place.number for place in places if place.path == path} - {0}
                picked[path] = _pick(path, numbers, labels and not taken_for)
            yield picked[path][number]
        elif table_format := _table_format(path):
            yield from _read_table(path, table_format, labels)
        elif is_index(path):
            yield from read_index(path)
        elif whole_accounts and os.path.isdir(path):
            yield from read_account(path, any_text=any_text, notify=notify)
        else:
            yield from read_path(path, taken_for=taken_for, any_text=any_text, notify=notify)


def _pick(path: str, numbers: set[int], labels: bool) -> dict[int, Item]:
    if table_format := _table_format(path):
        wanted = {f"{path}:{number}": number for number in numbers}
        rows = _read_table(path, table_format, labels)
        items = {wanted[row.source]: row for row in rows if row.source in wanted}
    else:
        items = read_numbered(path, numbers)
    if missing := numbers - items.keys():
        raise MissingInputError(f"{path} has no message {min(missing)}")
    return items


def preview_tables(paths: Sequence[str]) -> Iterator[Item]:
    """The rows of those tables that can be read twice, to find mistakes before acting on any."""
    for path in paths:
        if path != "-" and os.path.isfile(path) and (table_format := _table_format(path)):
            yield from _read_table(path, table_format, labels=True, quiet=True)


def _read_table(path: str, table_format: str, labels: bool, quiet: bool = False) -> Iterator[Item]:
    from spamnb.sources.tables.reader import (  # mail must not wait for these imports
        Choices,
        read_table,
    )

    choices = Choices(**table_choices())._replace(format=table_format)
    if not labels:
        choices = choices._replace(label_column="none", keep_empty=True)
    return read_table(path, choices, (lambda note: None) if quiet else notify)


def _table_format(path: str) -> str | None:
    choices = table_choices()
    chosen: str | None = choices.get("format")
    if chosen == "mail" or (path != "-" and os.path.isdir(path)):
        return None
    extension = os.path.splitext(re.sub(rf"{compression.SUFFIX}\Z", "", path.lower()))[1]
    if known := chosen or _TABLE_FORMATS.get(extension):
        return known
    head = _head(path)
    if _MAIL_START.match(head) or is_index(path):
        return None
    from spamnb.sources.tables.detection import format_of_content

    # Whoever describes a table has given one.
    return format_of_content(head) or ("csv" if choices else None)


def _head(path: str) -> bytes:
    """The first bytes, if they can be seen without using them up."""
    try:
        if path == "-":
            stdin = sys.stdin.buffer
            can_peek = isinstance(stdin, io.BufferedReader) and not stdin.isatty()
            return cast(io.BufferedReader, stdin).peek(_HEAD_BYTES) if can_peek else b""
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return (compression.unpacked(file, file.peek()) or file).read(_HEAD_BYTES)
    except OSError, InputError:
        pass  # reading it in earnest will say what is wrong
    return b""


def read_one(path: str | None) -> Raw:
    items = list(islice(read_all([path] if path else [], labels=False), 2))
    if len(items) != 1:
        found = "several messages; give just one" if items else "no message"
        raise InputError(f"{path or 'stdin'} holds {found}")
    return items[0].message
