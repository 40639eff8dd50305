"""Where the model is. Imports nothing slow."""

import os

from spamnb.store.location import data_folder


def model_path(option: str | None) -> str:
    if chosen := option or os.environ.get("SPAMNB_DB"):
        return os.path.expanduser(chosen)
    return os.path.join(data_folder(), "model.db")
