"""Turn the paths on a command line into a stream of messages."""

import os
import sys
from collections.abc import Iterator, Sequence
from itertools import islice

import click

from spamnb.errors import InputError, MissingInputError
from spamnb.mail.mailboxes import Item, is_index, read_index, read_path


def read_all(paths: Sequence[str]) -> Iterator[Item]:
    """The messages at the paths, or on stdin. Those listed in an index come with labels."""
    if not paths and sys.stdin and sys.stdin.isatty():
        raise click.UsageError("Name a message, mailbox or folder, or pipe mail in.")
    if sys.stdin is None and (not paths or "-" in paths):
        raise MissingInputError("stdin is closed")
    for path in paths:  # before any work is done
        if path != "-" and not os.path.lexists(path):
            raise MissingInputError(f"{path}: no such file or folder")
    return (item for path in paths or ["-"] for item in _read(path))


def _read(path: str) -> Iterator[Item]:
    return read_index(path) if is_index(path) else read_path(path)


def read_one(path: str | None) -> bytes | str:
    items = list(islice(read_all([path] if path else []), 2))
    if len(items) != 1:
        found = "several messages; give just one" if items else "no message"
        raise InputError(f"{path or 'stdin'} holds {found}")
    return items[0].message
