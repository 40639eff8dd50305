"""What tests share: public corpora, outside programs and the installed command."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "corpora" / "sample"
SPAMNB = Path(sysconfig.get_path("scripts")) / "spamnb"
HANG_SECONDS = 300
# Makes the `db` fixture a file, and then a PostgreSQL URL.
on_both = pytest.mark.usefixtures("new_db")
# A filter that another test left open warns whenever it is collected.
no_warnings = pytest.mark.filterwarnings("error", "ignore:unclosed database:ResourceWarning")


def corpus(name: str) -> Path:
    """The folder of a prepared public corpus."""
    folder = ROOT / "corpora" / "data" / name
    if not folder.is_dir():
        pytest.skip(f"the {name} corpus is not prepared; run `make corpora`")
    return folder


def program(name: str) -> str:
    """The path of an outside program. Mail servers live in /usr/sbin, which is often off PATH."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path


@cache
def labelled(name: str) -> list[tuple[str, bytes]]:
    """(label, message) pairs, oldest first. Tests share the list, so copy it to change it."""
    index = corpus(name) / "full" / "index"
    entries = (line.split() for line in index.read_text().splitlines())
    return [(label, (index.parent / path).read_bytes()) for label, path in entries]


def run_spamnb(
    *args: str | Path, input: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run the command and capture its output. `env` is added to the test's environment."""
    return subprocess.run(
        [SPAMNB, *args],
        input=input,
        env={**os.environ, **(env or {})},
        capture_output=True,
        timeout=HANG_SECONDS,
    )


def _cells(table):
    columns, counts = table.snapshot()
    used = counts.any(axis=0)
    return columns[used].tobytes(), counts[:, used].tobytes(), table.sums.tobytes()


def table_in_memory(spam_filter):
    """The shared counts that a filter has, once it has caught up."""
    return _cells(spam_filter._replica.follow().shared.counts)


def summed_ledger(db):
    """The shared counts, summed afresh from the stored messages, and the model's head."""
    from spamnb.counts.hashed import TableCounts
    from spamnb.counts.kinds import KINDS
    from spamnb.replica.stored import count_ledger
    from spamnb.store.store import Store

    with closing(Store(str(db))) as store, store.transaction() as (ledger, head):
        assert ledger.count() == (head.shared.ham, head.shared.spam)
        kind = KINDS[head.settings.kind]
        count_ledger(kind, table := TableCounts(kind.empty_sums), ledger)
    return table, head


def ledger_sum(db):
    return _cells(summed_ledger(db)[0])
