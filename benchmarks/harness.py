"""What every suite shares: measuring whole processes, and the table of results. Linux only."""

import os
import re
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SPAMNB = Path(sysconfig.get_path("scripts")) / "spamnb"
TABLE_HEAD = "| Job | spamnb | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|"

Command = Sequence[str | Path]

# A child's peak starts at the size of the process that forked it, so a small one must launch it.
_PEAK_PROBE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Run:
    """One run of one suite."""

    scratch: Path
    repeat: int
    only: str

    def wants(self, job: str) -> bool:
        return re.search(self.only, job) is not None


@dataclass(frozen=True)
class Row:
    job: str
    ours: str
    peer: str
    ratio: str = ""
    target: str = ""  # a row without one only informs
    met: bool = True

    def markdown(self) -> str:
        met = ("yes" if self.met else "NO") if self.target else ""
        cells = self.job, self.ours, self.peer, self.ratio, self.target, met
        return f"| {' | '.join(cells)} |"


def speed_row(job: str, ours: float, peer: float, at_least: float) -> Row:
    """Compare two times in seconds, where spamnb must be `at_least` times as fast."""
    ratio = peer / ours
    target = f"at least {at_least:g}x"
    return Row(job, _ms(ours), _ms(peer), f"{ratio:.2f}x the speed", target, ratio >= at_least)


def cost_row(job: str, ours: float, peer: float, at_most: float) -> Row:
    """Compare two times in seconds, where spamnb may take `at_most` times as long."""
    ratio = ours / peer
    target = f"at most {at_most:g}x"
    return Row(job, _ms(ours), _ms(peer), f"{ratio:.2f}x the time", target, ratio <= at_most)


def time_row(job: str, ours: float, peer: float | None = None) -> Row:
    """A time in seconds that has no target."""
    if peer is None:
        return Row(job, _ms(ours), "")
    return Row(job, _ms(ours), _ms(peer), f"{peer / ours:.2f}x the speed")


def size_row(job: str, size: int, under_mb: float) -> Row:
    return Row(job, f"{size / 1e6:.1f} MB", "", "", f"under {under_mb:g} MB", size < under_mb * 1e6)


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{3 if seconds < 0.01 else 0}f} ms"


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Confine this process, and those it starts, to some of the cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def best_of(repeat: int, *timers: Callable[[], float]) -> list[float]:
    """Each timer's lowest result. They take turns, so that a busy spell slows them all."""
    rounds = [[timer() for timer in timers] for _ in range(repeat)]
    return [min(results) for results in zip(*rounds, strict=True)]


def seconds(command: Command, stdin: str | Path = os.devnull) -> float:
    """The wall-clock time of a whole process, which must succeed."""
    with open(stdin, "rb") as source:
        start = time.perf_counter()
        _run(command, stdin=source, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def peak_rss(command: Command) -> int:
    """The peak resident size in bytes of a command's largest process."""
    probe = [sys.executable, "-c", _PEAK_PROBE, *command]
    return 1024 * int(_run(probe, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout)


def _run(command: Command, **streams) -> subprocess.CompletedProcess[bytes]:
    result = subprocess.run(command, stderr=subprocess.PIPE, **streams)
    if result.returncode:
        shown = " ".join(map(str, command))
        sys.exit(f"{shown} exited {result.returncode}:\n{result.stderr.decode(errors='replace')}")
    return result
