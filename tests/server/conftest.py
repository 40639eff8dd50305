import shutil
import tempfile
from pathlib import Path

import pytest

from tests.server.wire import started
from tests.servers import free_port, train_on_sample


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.db"
    train_on_sample(path)
    return path


@pytest.fixture
def db(trained, tmp_path):
    return shutil.copy(trained, tmp_path / "model.db")


@pytest.fixture(scope="module")
def server(trained):
    """A shared server, in a folder that other accounts can reach."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), str(free_port())
        folder.chmod(0o755)
        db, public = shutil.copy(trained, folder / "model.db"), str(folder / "spamd.sock")
        with started(db, "--socket", public, "--listen", port) as server:
            server.routes = {"unix": ["-U", public], "tcp": ["-d", "127.0.0.1", "-p", port]}
            yield server
