import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_model(tmp_path, monkeypatch):
    """Keep every test, and every process it starts, away from the developer's own model."""
    monkeypatch.setenv("SPAMNB_DB", str(tmp_path / "model.db"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg-data"))
