import pytest


@pytest.fixture
def db(request, tmp_path):
    if "new_db" in request.fixturenames:
        return request.getfixturevalue("any_db")
    return tmp_path / "model.db"
