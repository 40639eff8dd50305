"""Whose mail a path holds: one person's folders, or many users' Maildirs."""

import os
from collections.abc import Callable, Iterator

from spamnb.errors import InputError, printable
from spamnb.sources.files import read_messages, shown
from spamnb.sources.folders import INBOX, Role, role_of
from spamnb.sources.maildir import is_maildir, is_maildir_part
from spamnb.sources.tree import Folder, Layout, file_as_folder, find_folders, own_name

# Where a home directory has its owner's Maildir.
_HOME_MAILDIRS = ("Maildir", ".maildir", "maildir", "mail")
_USER_LEVELS = 2  # DOMAIN/USER
_PLACES_SHOWN = 5


def account_folders(path: str, notify: Callable[[str], None]) -> list[Folder]:
    """All the folders of one person's store, each with a name that gives its role.

    Loose files beside real mailboxes are left out, and `notify` is told.
    """
    if not os.path.isdir(path):
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"{shown(path)} can be read only once; give a file or a folder")
        if folder := file_as_folder(path):
            return [folder]
        if next(read_messages(path), None):  # which names the cause if it is not mail at all
            raise InputError(f"{shown(path)} is one message; use 'spamnb train' for that")
        return [Folder(own_name(path), Layout.MAILBOX, (path,))]
    found = [] if is_maildir_part(path) else find_folders(path, is_account=True)
    if any(folder.layout is not Layout.LOOSE for folder in found):
        if loose := [folder for folder in found if folder.layout is Layout.LOOSE]:
            notify(_note_on_loose(path, loose))
        found = [folder for folder in found if folder.layout is not Layout.LOOSE]
    if not found:
        raise InputError(f"{shown(path)} is not a Maildir, and has no mailbox in it")
    return [folder._replace(name=_full_name(folder, path)) for folder in found]


def _note_on_loose(root: str, loose: list[Folder]) -> str:
    files = [os.path.relpath(path, root) for folder in loose for path in folder.paths]
    places = list(dict.fromkeys(os.path.dirname(file) or file for file in files))
    if len(places) > _PLACES_SHOWN:
        places[_PLACES_SHOWN:] = [f"{len(places) - _PLACES_SHOWN} more"]
    count = f"{len(files)} files that are" if len(files) > 1 else "1 file that is"
    return printable(f"{root}: skipped {count} in no mailbox: {', '.join(places)}")


def _full_name(folder: Folder, root: str) -> str:
    """A folder's name, such that a root which is Junk or Trash is never taken for good mail."""
    root_name = own_name(root)
    if folder.layout is not Layout.MAILDIR:
        is_named = not folder.name or os.path.abspath(root).endswith((".sbd", ".mbox"))
        return "/".join(filter(None, (root_name if is_named else "", folder.name)))
    if folder.name:
        return folder.name
    is_subfolder = is_maildir(os.path.dirname(os.path.abspath(root))) and root_name.upper() != INBOX
    if is_subfolder or role_of(root_name) not in (Role.INBOX, Role.ARCHIVE):
        raise InputError(f"{shown(root)} is one folder; give the whole Maildir, with its inbox")
    return INBOX


def find_user_stores(path: str) -> dict[str, str]:
    """Each user's Maildir under a folder such as /home. Empty for one person's store.

    A user is named for their directory: USER, or USER@DOMAIN if that is DOMAIN/USER. A directory
    that cannot be looked into may be a user's, so it is given too, and reading it will name it.
    """
    if not os.path.isdir(path) or _maildir_at(path):
        return {}
    places = dict(_user_places(path, ()))
    closed = {levels: at for levels, at in places.items() if _is_closed(at)}
    found = {levels: at for levels, at in places.items() if levels not in closed}
    in_homes = {levels: at for levels, at in found.items() if os.path.basename(at) != levels[-1]}
    # Maildirs side by side may also be one person's folders, as mbsync keeps them.
    has_inbox = any(levels[-1].upper() == INBOX for levels in found)
    if has_inbox or not any(map(_is_whole_account, found.values())):
        found = in_homes
    if not found and len(closed) < len(places):
        return {}
    return {"@".join(reversed(levels)): at for levels, at in sorted((found | closed).items())}


def _user_places(path: str, levels: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    for name in _visible_names(path):
        home = os.path.join(path, name)
        if place := _maildir_at(home) or next(filter(_is_closed, _maildir_places(home)), None):
            yield (*levels, name), place
        elif len(levels) + 1 < _USER_LEVELS:
            yield from _user_places(home, (*levels, name))


def _visible_names(directory: str) -> list[str]:
    try:
        names = os.listdir(directory)
    except NotADirectoryError, FileNotFoundError, PermissionError:
        return []
    return sorted(name for name in names if not name.startswith(".") and name != "lost+found")


def _is_closed(directory: str) -> bool:
    return os.path.isdir(directory) and not os.access(directory, os.R_OK | os.X_OK)


def _maildir_places(home: str) -> list[str]:
    return [*(os.path.join(home, name) for name in _HOME_MAILDIRS), home]


def _maildir_at(home: str) -> str | None:
    return home if is_maildir(home) else next(filter(is_maildir, _maildir_places(home)), None)


def _is_whole_account(maildir: str) -> bool:
    """Whether it has Maildir++ folders, or what a server keeps only at the top of an account."""
    with os.scandir(maildir) as entries:
        return any(
            entry.name in ("maildirsize", "dovecot-uidvalidity")
            or (entry.name.startswith(".") and is_maildir(entry.path))
            for entry in entries
        )
