"""Install docs/recipes/dovecot.md in a folder, for either version of Dovecot."""

import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import click

from tests.dovecot import beside_dovecot, running_dovecot
from tests.recipes.pages import block
from tests.support import HANG_SECONDS, ROOT, program


def install_client(folder, spamc="/usr/bin/spamc"):
    paths = {"socket": folder / "spamd.sock", "/usr/bin/spamc": spamc}
    paths["spamnb"] = folder / "installed" / "run"
    (folder / "spamnb/bin/spamnb-client").write_text(block("dovecot", "#!/bin/sh", **paths))


def _copy_python(place):
    """The tests' own Python may be in a private home, and the chroot has none."""
    library = Path(sysconfig.get_path("stdlib"))
    needless = shutil.ignore_patterns("site-packages", "test", "config-*", "__pycache__")
    shutil.copytree(library, place / "lib" / library.name, ignore=needless)
    for shared in library.parent.glob("libpython*.so.*"):
        shutil.copy(shared, place / "lib")
    (place / "bin").mkdir()
    python = shutil.copy(sys.executable, place / "bin" / "python")
    return f"/usr/bin/env -S LD_LIBRARY_PATH={place}/lib {python}"


def _install_spamnb(place):
    built = shutil.ignore_patterns("*.so", "__pycache__")
    for package in (ROOT / "spamnb", Path(click.__file__).parent):
        shutil.copytree(package, place / package.name, ignore=built)
    python = _copy_python(place / "python")
    (place / "run").write_text(f"#!{python}\nfrom spamnb.cli import main\nmain()\n")
    subprocess.run(["chmod", "-R", "a+rwx", place], check=True)  # it caches its bytecode there


@contextmanager
def dovecot_with_recipe(folder, version, users, config, *, behind_milter=False):
    """Its client asks the server on `spamd.sock` in the folder."""
    for name in ("sievec", "spamc"):
        program(name)
    scripts = folder / "spamnb"
    (scripts / "bin").mkdir(parents=True)
    _install_spamnb(folder / "installed")
    install_client(folder)
    require, _, rules = block("dovecot", "deliver.sieve").partition("\n\n")
    exemption = block("dovecot", "The milter") if behind_milter else ""
    (scripts / "deliver.sieve").write_text(f"{require}\n{exemption}\n{rules}")
    (scripts / "learn.sieve").write_text(block("dovecot", "learn.sieve"))
    paths = {"/etc/dovecot/spamnb": scripts}
    config += block("dovecot", f"95-spamnb.conf, for {version}", **paths)
    with running_dovecot(users, config, version) as dovecot:
        commands = block("dovecot", "Set up", **paths, **{"/etc/dovecot": dovecot.folder})
        shell = [*beside_dovecot(version), "sh", "-ec", commands]
        subprocess.run(shell, check=True, timeout=HANG_SECONDS)
        yield dovecot
