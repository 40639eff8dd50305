"""Fuzz one parser: python -m tests.fuzz NAME [SECONDS]. It needs the `fuzz` extra.

Findings are saved in build/fuzz. Shrink each one, and add it to its seeds in targets.py.
"""

import sys

import atheris

from tests.support import ROOT

with atheris.instrument_imports(include=["spamnb"]):
    from tests.fuzz.targets import TARGETS

name, seconds, *_ = *sys.argv[1:], 600
target = TARGETS[name]
folder = ROOT / "build" / "fuzz" / name
(folder / "corpus").mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(target.seeds()):
    (folder / "corpus" / f"seed-{number}").write_bytes(seed)
escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
(folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
options = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=4096", f"-dict={folder}/words"]
options += [f"-artifact_prefix={folder}/", str(folder / "corpus")]
atheris.Setup([sys.argv[0], *options], target.check)
atheris.Fuzz()
