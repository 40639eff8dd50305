"""Where the model is. Imports nothing slow."""

import os


def model_path(option: str | None) -> str:
    if chosen := option or os.environ.get("SPAMNB_DB"):
        return os.path.expanduser(chosen)
    data_home = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data_home):
        data_home = os.path.expanduser("~/.local/share")
    return os.path.join(data_home, "spamnb", "model.db")
