"""An mbox or a message file as `sync` sees it: messages with lasting names, and their flags."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from spamnb.sources import apple, status, takeout, thunderbird
from spamnb.sources.files import errors_naming, plist_of, read_messages
from spamnb.sources.folders import Role
from spamnb.sources.keywords import keyword_label
from spamnb.sources.source import Copy


class Listed(NamedTuple):
    """A `Copy` whose folder has no role yet."""

    folder: str
    name: str
    is_read: bool
    keyword: str | None
    arrived: float

    def as_copy(self, role: Role) -> Copy:
        return Copy(self.folder, role, self.name, self.is_read, self.keyword, self.arrived)


class MailFile:
    def __init__(self, path: str, folder: str, *, is_takeout: bool) -> None:
        self.path, self._folder, self._is_takeout = path, folder, is_takeout
        self._listing: list[Listed] = []
        self._listed_versions: list[thunderbird.FileVersion] = []

    def listing(self) -> list[Listed]:
        """What it holds, except deleted mail. It is read again only after a change."""
        index = thunderbird.index_path_of(self.path)
        with errors_naming(self.path):
            modified = os.path.getmtime(self.path)
            paths = [self.path, index] if os.path.exists(index) else [self.path]
            versions = list(map(thunderbird.file_version, paths))
        if versions != self._listed_versions:
            plist = plist_of(self.path)
            self._listing = [self._listed(*each, plist, modified) for each in self.messages()]
            self._listed_versions = versions
        return self._listing

    def messages(self) -> Iterator[tuple[str, bytes]]:
        seen: Counter[str] = Counter()
        for message, is_deleted in read_messages(self.path):
            if not is_deleted:
                name = status.lasting_name(message)
                seen[name] += 1
                yield (name if seen[name] == 1 else f"{name}-{seen[name]}"), message

    def _listed(self, name: str, message: bytes, plist: bytes, modified: float) -> Listed:
        folder, keywords, arrived = self._folder, [], None
        if plist:
            is_read, arrived = apple.is_read(plist), apple.arrival(plist)
        elif self._is_takeout and (filed := takeout.filing(message)):
            folder, is_read = filed.folder, filed.is_read
        else:
            is_read, keywords = status.is_read(message), status.keywords(message)
        arrived = 0.0 if is_read else arrived or status.arrival(message) or modified
        return Listed(folder, name, is_read, keyword_label(keywords), arrived)
