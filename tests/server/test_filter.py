import re
import shutil
import socket

import pytest

from tests.server.wire import started
from tests.servers import HAM, SPAM
from tests.support import run_spamnb


def filtered(db, message=SPAM, *flags):
    """The output, and the slow packages that it took."""
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    result = run_spamnb("filter", "--db", db, *flags, input=message, env=env)
    assert result.returncode == 0
    return result.stdout, set(re.findall(rb"(?m)\| +(numpy|click)$", result.stderr))


@pytest.fixture(scope="module")
def expected(trained):
    return filtered(trained)


@pytest.mark.parametrize("flags", [[], ["--spamassassin-headers"]])
@pytest.mark.parametrize("message", [SPAM, b"X-Spam-Flag: YES\n" + HAM, b""], ids=len)
def test_the_server_changes_only_the_imports(server, trained, message, flags):
    alone, imports = filtered(trained, message, *flags)
    assert imports == {b"numpy"}
    assert filtered(server.db, message, *flags) == (alone, set())


@pytest.mark.parametrize("state", ["stale", "hung"])
def test_filter_works_alone_if_no_server_answers(trained, expected, tmp_path, monkeypatch, state):
    db = shutil.copy(trained, tmp_path / "model.db")
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("model.db.sock")
        if state == "hung":
            listener.listen()
        assert filtered(db) == expected


def test_filter_works_alone_if_the_server_refuses(db, expected):
    with started(db, limits={"SERVER_MESSAGE_BYTES": 10}) as server:
        assert filtered(db) == expected
    assert "error=65" in server.log.read_text()
