"""Verify the archives of the public corpora and unpack them into corpora/data/."""

import argparse
import hashlib
import os
import shutil
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = HERE / "data"
BESIDE_CHECKOUT = HERE.parent.parent / "shared" / "corpora"


def prepare(name: str, sha256: str, archives: Path) -> str:
    """Make DATA/name match the manifest, and say what that took."""
    stamp = DATA / f".{name}.sha256"
    if (DATA / name).is_dir() and stamp.is_file() and stamp.read_text() == sha256:
        return "up to date"
    archive = archives / f"{name}.tar.xz"
    if not archive.is_file():
        sys.exit(f"{archive} is missing; set SPAMNB_CORPORA_ARCHIVES to the archives' folder")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
        sys.exit(f"{archive} does not have the SHA-256 given in manifest.toml")
    unpack(archive, DATA / name)
    stamp.write_text(sha256)
    return "unpacked"


def unpack(archive: Path, folder: Path) -> None:
    # Unpacked aside and then renamed, so that an interrupted run leaves no partial corpus.
    with tempfile.TemporaryDirectory(dir=DATA) as staging, tarfile.open(archive) as tar:
        # Python before 3.11.4 has no filters; the checksum already vouches for the archive.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(staging)
        if folder.exists():
            shutil.rmtree(folder)
        Path(staging, folder.name).rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "archives",
        nargs="?",
        type=Path,
        default=os.environ.get("SPAMNB_CORPORA_ARCHIVES") or BESIDE_CHECKOUT,
        help="folder of NAME.tar.xz files (default: $SPAMNB_CORPORA_ARCHIVES, else %(default)s)",
    )
    archives = parser.parse_args().archives
    DATA.mkdir(exist_ok=True)
    manifest = tomllib.loads((HERE / "manifest.toml").read_text(encoding="utf-8"))
    for name, entry in manifest.items():
        print(f"{name}: {prepare(name, entry['sha256'], archives)}")


if __name__ == "__main__":
    main()
