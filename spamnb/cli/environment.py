"""Where the model is, and how to tell the user of trouble. Imports nothing slow."""

import os

from spamnb.errors import SpamnbError
from spamnb.errors import printable as printable


def model_path(option: str | None) -> str:
    if chosen := option or os.environ.get("SPAMNB_DB"):
        return os.path.expanduser(chosen)
    data_home = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data_home):
        data_home = os.path.expanduser("~/.local/share")
    return os.path.join(data_home, "spamnb", "model.db")


def complain(problem: object) -> None:
    """Write one line to stderr. Having nowhere to write it must not stop the mail."""
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(2, f"spamnb: {printable(str(problem))}\n".encode())
    except OSError:
        pass


def cause(error: BaseException) -> str:
    return str(error) if isinstance(error, SpamnbError) else f"{type(error).__name__}: {error}"
