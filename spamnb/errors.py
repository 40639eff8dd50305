"""The errors that spamnb raises on purpose. Each carries its sysexits status."""

import os


class SpamnbError(Exception):
    """A failure whose message is fit to show to the user."""

    status = os.EX_SOFTWARE


class InputError(SpamnbError, ValueError):
    """A file or message cannot be understood, or is ambiguous."""

    status = os.EX_DATAERR


class MissingInputError(SpamnbError):
    """A file or folder does not exist or cannot be read."""

    status = os.EX_NOINPUT


class ModelError(SpamnbError):
    """The model is damaged, foreign, or cannot be opened or written."""

    status = os.EX_IOERR


class TemporaryError(SpamnbError):
    """Nothing was changed, and the same call may work later."""

    status = os.EX_TEMPFAIL


def printable(text: str) -> str:
    """Text from mail or file names, made safe for one line of a terminal or a log."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
