"""Stream the messages behind a path: a file, a store, a folder or an index."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from spamnb.errors import InputError, MissingInputError
from spamnb.raw import Raw
from spamnb.sources import takeout
from spamnb.sources.accounts import account_folders
from spamnb.sources.files import STDIN, head_of, read_message, read_messages, shown
from spamnb.sources.folders import Role, role_of
from spamnb.sources.maildir import Maildir, is_maildir_part
from spamnb.sources.selection import Selection
from spamnb.sources.tree import Folder, Layout, find_folders, natural_order, own_name

_BOM = b"\xef\xbb\xbf"
_INDEX_LINE = re.compile(rb"(spam|ham)[ \t]+([^\0]+)", re.IGNORECASE)


class Item(NamedTuple):
    """A message, where it came from, and its label if the source gives one."""

    source: str
    message: Raw
    label: str | None = None
    folder: str | None = None  # None, like the role, for mail that is in no named folder
    role: Role | None = None


def read_path(
    path: str,
    *,
    taken_for: str | None = None,
    any_text: bool = False,
    notify: Callable[[str], None] = lambda note: None,
) -> Iterator[Item]:
    """Yield the messages at a path, except deleted ones. "-" is standard input.

    With `taken_for`, folders in it that do not suit that label are left out. `notify` is told what
    was. With `any_text`, a file needs no header.
    """
    selection = Selection(path, taken_for)
    if path != STDIN and os.path.isdir(path):
        if is_maildir_part(path):
            yield from _read_maildir_part(path, selection)
        else:
            for folder in selection.folders(find_folders(path)):
                yield from _read_folder(folder, selection, any_text)
    elif path != STDIN and is_maildir_part(os.path.dirname(path)):
        yield from _read_message(path)
    else:
        yield from _read_named_file(path, selection, any_text)
    if note := selection.note():
        notify(note)


def read_account(
    path: str, *, any_text: bool = False, notify: Callable[[str], None] = lambda note: None
) -> Iterator[Item]:
    """Yield the mail of every folder that `sync` would see in a directory, with its role."""
    for folder in account_folders(path, notify):
        yield from _read_folder(folder, Selection(path, None), any_text)


def read_numbered(path: str, numbers: Collection[int]) -> dict[int, Item]:
    """Those messages of an mbox, counted from 1, that it has. Deleted ones count too."""
    numbered = enumerate(islice(read_messages(path), max(numbers)), 1)
    return {n: Item(f"{path}:{n}", message) for n, (message, _) in numbered if n in numbers}


def read_index(path: str) -> Iterator[Item]:
    """Yield the messages that lines such as "spam ../data/00001" name, with their labels."""
    for number, line in enumerate(read_message(path).removeprefix(_BOM).splitlines(), 1):
        if not line.strip():
            continue
        place = f"{shown(path)}, line {number}"
        entry = _parse_index_line(line, path)
        if entry is None:
            raise InputError(f'{place}: expected "spam PATH" or "ham PATH"')
        label, message_path = entry
        try:
            yield from _read_message(message_path, label)
        except (InputError, MissingInputError) as error:
            raise type(error)(f"{place}: {error}") from error


def is_index(path: str) -> bool:
    """Tell an index from mail and from a table of labelled text."""
    # Looking into a pipe would use up its contents.
    if path == STDIN or not os.path.isfile(path):
        return False
    if os.path.basename(path) == "index":
        return True
    lines = head_of(path).removeprefix(_BOM).lstrip().splitlines()
    entry = _parse_index_line(lines[0], path) if lines else None
    return entry is not None and os.path.isfile(entry[1])


def _parse_index_line(line: bytes, index_path: str) -> tuple[str, str] | None:
    entry = _INDEX_LINE.fullmatch(line.strip())
    if entry is None:
        return None
    folder = os.path.dirname(index_path) or os.curdir
    return entry[1].decode().lower(), os.path.join(folder, os.fsdecode(entry[2]))


def _read_folder(folder: Folder, selection: Selection, any_text: bool) -> Iterator[Item]:
    name, role = (folder.name, role_of(folder.name)) if folder.name else (None, None)
    if folder.layout is Layout.MAILDIR:
        return _read_maildir(Maildir(folder.paths[0]), selection, name, role)
    read = partial(_read_file, selection=selection, any_text=any_text, folder=name, role=role)
    items = chain.from_iterable(map(read, folder.paths))
    return _sift_takeout(items, selection) if folder.layout is Layout.TAKEOUT else items


def _read_maildir_part(path: str, selection: Selection) -> Iterator[Item]:
    parent, part = os.path.split(os.path.normpath(path))
    if part in (os.curdir, os.pardir):
        parent, part = os.path.split(os.path.abspath(path))
    return _read_maildir(Maildir(parent), selection, within=os.path.join(parent, part, ""))


def _read_maildir(
    maildir: Maildir,
    selection: Selection,
    folder: str | None = None,
    role: Role | None = None,
    within: str = "",
) -> Iterator[Item]:
    files = maildir.files()
    for name in sorted(files, key=natural_order):
        flags, path = files[name]
        if not path.startswith(within):
            continue
        if "T" in flags:
            selection.deleted += 1
        elif (found := maildir.read(name)) and found[1]:
            yield Item(*found, None, folder, role)


def _read_file(
    path: str,
    selection: Selection,
    any_text: bool,
    folder: str | None = None,
    role: Role | None = None,
) -> Iterator[Item]:
    messages = read_messages(path, any_text=any_text)
    # Only a second message shows that the first needs a number.
    first = list(islice(messages, 2))
    is_alone = len(first) == 1
    for number, (message, is_deleted) in enumerate(chain(first, messages), 1):
        # A client may pipe a message to us just after it has marked it as deleted.
        if is_deleted and not (is_alone and path == STDIN):
            selection.deleted += 1
        else:
            yield Item(path if is_alone else f"{path}:{number}", message, None, folder, role)


def _read_named_file(path: str, selection: Selection, any_text: bool) -> Iterator[Item]:
    items = _read_file(path, selection, any_text)
    first = list(islice(items, 1))
    # One message is taken at the user's word, whatever Gmail made of it.
    if first and first[0].source != path and _filing(first[0]):
        return _sift_takeout(chain(first, items), selection, own_name(path))
    return chain(first, items)


def _sift_takeout(
    items: Iterator[Item], selection: Selection, named: str | None = None
) -> Iterator[Item]:
    """Go by Gmail's labels, unless the user has `named` the export of one of them."""
    for item in items:
        if (filed := _filing(item)) is None:
            yield item
            continue
        is_named = named in filed.gmail_labels and (
            filed.role.votes or filed.folder == takeout.UNKNOWN
        )
        if is_named or selection.takes_filed(filed.folder, filed.role):
            yield item._replace(folder=filed.folder, role=filed.role)


def _filing(item: Item) -> takeout.Filed | None:
    return takeout.filing(item.message) if isinstance(item.message, bytes) else None


def _read_message(path: str, label: str | None = None) -> Iterator[Item]:
    if message := read_message(path):
        yield Item(path, message, label)
