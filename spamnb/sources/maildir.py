"""One folder of a Maildir, which other programs change while it is read."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from string import ascii_lowercase

from spamnb.errors import MissingInputError
from spamnb.sources.files import errors_naming, read_message
from spamnb.sources.folders import Role
from spamnb.sources.keywords import keyword_label
from spamnb.sources.source import Copy

# In the order that messages move, so that one which moves while we list is not missed.
PARTS = ("new", "cur")
_FLAGS = re.compile(r"([:;!]2,)([A-Za-z]*)\Z")
_NOT_MESSAGES = (".", "Thumbs.db", "desktop.ini")
# The UID that mbsync or OfflineIMAP gave a file, and OfflineIMAP's digest of its folder. With these
# in another folder, the next run would delete the server's copy and never upload the moved one.
_TIES_TO_FOLDER = re.compile(r",(?:U=[0-9]+|FMD5=[0-9a-f]+)")


def is_maildir(directory: str) -> bool:
    # Copies often lose their empty folders, but a lone "new" is too common a name to count.
    def has(part: str) -> bool:
        return os.path.isdir(os.path.join(directory, part))

    return has("cur") or (has("new") and has("tmp"))


def is_maildir_part(directory: str) -> bool:
    parent, name = os.path.split(os.path.abspath(directory))
    return name in PARTS and is_maildir(parent)


def unique_name(file_name: str) -> str:
    """The part of a file's name that a change of flags leaves alone."""
    return _FLAGS.sub("", file_name)


class Maildir:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._files: dict[str, tuple[str, str]] = {}

    def files(self) -> dict[str, tuple[str, str]]:
        """List the folder afresh: each message's flags and path, by its unique name."""
        files: dict[str, tuple[str, str]] = {}
        for part in PARTS:
            directory = os.path.join(self.directory, part)
            with errors_naming(directory), suppress(FileNotFoundError):
                for entry in list(os.scandir(directory)):
                    name = entry.name
                    if name.startswith(_NOT_MESSAGES) or not entry.is_file():
                        continue
                    if flags := _FLAGS.search(name):
                        name = name[: flags.start()]
                    if name in files:  # a name that is not unique after all
                        files[os.path.basename(files[name][1]) + "/"] = files[name]
                    files[name] = flags[2] if flags else "", entry.path
        self._files = files
        return files

    def read(self, name: str) -> tuple[str, bytes] | None:
        """A listed message's present path and content, or None if it has vanished."""
        while name in self._files:
            path = self._files[name][1]
            try:
                return path, read_message(path)
            except MissingInputError:
                if os.path.lexists(path):
                    raise
            # One new listing serves every file that was renamed, as by "mark all as read".
            self.files()
        return None

    def copies(self, folder: str, role: Role) -> Iterator[Copy]:
        keywords = self._keywords()
        label_of = cache(lambda flags: keyword_label(keywords.get(f, "") for f in flags))
        for name, (flags, path) in self.files().items():
            if "T" not in flags:
                is_read = "S" in flags
                arrived = 0.0 if is_read else _arrival(path)
                yield Copy(folder, role, name, is_read, label_of(flags), arrived)

    def move(self, name: str, destination: Maildir) -> bool:
        """Move an unread message. False means that it was read, moved or deleted meanwhile."""
        from spamnb.store.files import make_folder

        flags, path = self._files.get(name, ("", ""))
        if not os.path.exists(path) or "S" in flags:
            return False
        target = os.path.join(destination.directory, _moved_name(os.path.basename(path)))
        if os.path.lexists(target):
            return False
        try:
            make_folder(os.path.dirname(target))  # copies of a Maildir often lack its empty parts
            os.rename(path, target)
        except OSError as error:
            reason = f"cannot move {path} to {destination.directory}: {error.strerror}"
            raise MissingInputError(reason) from error
        return True

    def _keywords(self) -> dict[str, str]:
        """Dovecot's keywords by their letters in file names."""
        path = os.path.join(self.directory, "dovecot-keywords")
        if not os.path.exists(path):
            return {}
        with errors_naming(path), open(path, errors="replace") as file:
            numbered = dict(re.findall(r"(?m)^(\d+) (\S+)", file.read()))
        return {letter: numbered.get(str(n), "") for n, letter in enumerate(ascii_lowercase)}


def _moved_name(file_name: str) -> str:
    name = _TIES_TO_FOLDER.sub("", unique_name(file_name))
    info = _FLAGS.search(file_name)
    # Lower-case letters are keywords, and mean something else in another folder.
    if info and (flags := "".join(filter(str.isupper, info[2]))):
        return f"cur/{name}{info[1]}{flags}"
    return f"new/{name}"


def _arrival(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:  # just renamed; as fresh mail, it waits for the next run
        return float("inf")
