"""Make files and folders that are private, and that belong to whoever owns their place."""

import os
from contextlib import suppress


def make_folder(path: str) -> None:
    """Make a private folder, and any that are missing above it."""
    path = os.path.abspath(path)
    if not os.path.exists(path):
        make_folder(os.path.dirname(path))
        with suppress(FileExistsError):  # another process got there first
            os.mkdir(path, 0o700)
            _give_to_folder_owner(path)


def make_file(path: str) -> None:
    path = os.path.realpath(path)
    make_folder(os.path.dirname(path))
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        _give_to_folder_owner(path)


def _give_to_folder_owner(path: str) -> None:
    """What root makes in someone's folder must be theirs to use."""
    if os.geteuid() == 0:
        folder = os.stat(os.path.dirname(path))
        with suppress(PermissionError):  # NFS may not let root give files away
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
