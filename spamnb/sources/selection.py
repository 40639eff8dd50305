"""Which of the mail under a path a command takes, and what it says about the rest.

A folder that the user names is taken at their word. Only the folders in it are judged by role.
"""

import os
from collections import Counter
from collections.abc import Sequence

from spamnb.errors import printable
from spamnb.sources import takeout
from spamnb.sources.folders import INBOX, Role, role_of
from spamnb.sources.maildir import Maildir
from spamnb.sources.tree import Folder, Layout, own_name

_NAMES_SHOWN = 8


class Selection:
    def __init__(self, path: str, label: str | None) -> None:
        """`label` is what the mail is about to be taken for, if anything."""
        self._path, self._label = path, label
        self._skipped: Counter[str] = Counter()  # messages by folder; 0 if it was not opened
        self.deleted = 0

    def folders(self, found: Sequence[Folder]) -> list[Folder]:
        only_junk = self._label == "spam" and self._is_account(found)
        taken = []
        for folder in found:
            if self._takes_folder(folder, only_junk=only_junk):
                taken.append(folder)
            elif self._label:
                self._skipped[folder.name or INBOX] += 0
        return taken

    def takes_filed(self, folder: str, role: Role) -> bool:
        """Whether to take a message that names its own folder."""
        is_taken = not self._label or (
            role.votes and (role is Role.JUNK) == (self._label == "spam")
        )
        if not is_taken:
            self._skipped[folder] += 1
        return is_taken

    def note(self) -> str | None:
        names = [f"{name} ({count})" if count else name for name, count in self._skipped.items()]
        # Junk and Trash are what the user must hear of.
        names.sort(key=lambda name: role_of(name) in (Role.INBOX, Role.ARCHIVE))
        if len(names) > _NAMES_SHOWN:
            names[_NAMES_SHOWN:] = [f"{len(names) - _NAMES_SHOWN} more folders"]
        if self.deleted:
            names.append(f"{self.deleted} deleted message{'s' if self.deleted > 1 else ''}")
        if not names:
            return None
        advice = "; 'spamnb sync' learns each folder by its role" if self._skipped else ""
        if takeout.UNKNOWN in self._skipped:
            advice = f"; {takeout.WHY_UNKNOWN}"
        return printable(f"{self._path}: skipped {', '.join(names)}{advice}")

    def _takes_folder(self, folder: Folder, *, only_junk: bool) -> bool:
        if folder.layout is Layout.TAKEOUT:
            return True
        role = role_of(folder.name)
        if only_junk:
            return role is Role.JUNK
        if folder.is_nested:
            return False
        return not self._label or (role.votes and (self._label, role) != ("ham", Role.JUNK))

    def _is_account(self, found: Sequence[Folder]) -> bool:
        """Whether this is someone's mail, most of which is good, and not a collection of spam."""
        if role_of(own_name(self._path)) is Role.JUNK:
            return False
        return any(map(_shows_an_account, found))


def _shows_an_account(folder: Folder) -> bool:
    role = role_of(folder.name)
    if folder.is_nested:  # a spam trap's Maildir has a Junk folder too, but an empty one
        return role is Role.JUNK and bool(Maildir(folder.paths[0]).files())
    return role in (Role.JUNK, Role.SENT) or os.path.basename(folder.name).upper() == INBOX
