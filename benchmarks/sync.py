"""How long `spamnb sync` takes to find that nothing has changed in a large Maildir."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SPAMNB, Row, Run, best_of, seconds

MESSAGES = 50_000
TARGET_SECONDS = 2


def rows(run: Run) -> Iterator[Row]:
    job = f"sync {MESSAGES:,} unchanged Maildir messages"
    if not run.wants(job):
        return
    _fill(run.scratch / "Maildir")
    command = [SPAMNB, "sync", "--db", run.scratch / "model.db", run.scratch / "Maildir"]
    seconds(command)
    (again,) = best_of(run.repeat, lambda: seconds(command))
    yield Row(job, f"{again:.2f} s", "", "", f"under {TARGET_SECONDS} s", again < TARGET_SECONDS)


def _fill(maildir: Path) -> None:
    """The bodies are short, since the run that is measured reads none."""
    folders = [maildir / name / "cur" for name in ("", ".Junk", ".Archive", ".Lists", ".Work")]
    for folder in folders:
        folder.mkdir(parents=True)
    for n in range(MESSAGES):
        flags = "S" if n % 7 else ""
        name = f"{1_700_000_000 + n}.M{n}P4242.mail.example.org,S=4096,W=4200:2,{flags}"
        message = f"Message-ID: <{n}@example.org>\nSubject: note {n}\n\nword{n % 1000}\n"
        (folders[n % len(folders)] / name).write_text(message)
