"""Where a model is. Every mail pipe starts this, so it imports nothing slow."""

import os


def data_folder() -> str:
    data_home = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data_home):
        data_home = os.path.expanduser("~/.local/share")
    return os.path.join(data_home, "spamnb")


def is_url(db: str) -> bool:
    return db.startswith(("postgresql://", "postgres://"))


def display_name(db: str) -> str:
    """The path, or the URL without its password and parameters."""
    if not is_url(db):
        return db
    scheme, _, rest = db.partition("://")
    # A password may hold any character, so only what follows the last "@" is safe to show.
    if "@" in rest.partition("?")[2]:
        return f"{scheme}://..."
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
