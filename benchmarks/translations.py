"""Real texts in many scripts: LibreOffice's translations, labelled by whether they are Calc's.

They are fetched from Debian once. corpora/README.md credits their makers.
"""

import gettext
import html
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import ROOT

FOLDER = ROOT / "corpora" / "data" / "libreoffice"
LANGUAGES = {
    "Thai": "th",
    "Khmer": "km",
    "Dzongkha": "dz",
    "Chinese": "zh-CN",
    "Japanese": "ja",
    "Korean": "ko",
    "Russian": "ru",
    "Arabic": "ar",
    "Hindi": "hi",
}
WITHOUT_HELP = ("Thai", "Arabic", "Hindi")  # or with little of it translated
# In each of these, Calc comes first.
CATALOGUES = ("sc", "sw", "sd", "cui", "svx", "dba", "chart")
HELP_MODULES = ("scalc", "swriter", "simpress", "sbasic", "shared")
FEWEST_WORDS = 4  # in the English of a message that stands alone
JOINED_MESSAGES = 25
FEWEST_PARAGRAPHS = 5

CASES = [
    (kind, language)
    for language in LANGUAGES
    for kind in ("messages", "joined messages", "help pages")
    if not (kind == "help pages" and language in WITHOUT_HELP)
]

Labelled = list[tuple[str, bool]]


def texts(kind: str, language: str) -> Labelled:
    """No message or paragraph is in two of them, so that folds share none."""
    code = LANGUAGES[language]
    if kind == "help pages":
        return _help_pages(code)
    found = []
    for name, pairs in _catalogues(code).items():
        if kind == "messages":
            own = [text for english, text in pairs if len(english.split()) >= FEWEST_WORDS]
        else:
            lines, n = [text for _, text in pairs], JOINED_MESSAGES
            own = ["\n".join(lines[i : i + n]) for i in range(0, len(lines) - n + 1, n)]
        found += [(text, name == CATALOGUES[0]) for text in own]
    return found


def _catalogues(code: str) -> dict[str, list[tuple[str, str]]]:
    """Each catalogue's English messages and their translations."""
    folder = _package("l10n", code) / "usr/lib/libreoffice/program/resource"
    found = {}
    for name in CATALOGUES:
        with open(folder / code.replace("-", "_") / "LC_MESSAGES" / f"{name}.mo", "rb") as file:
            catalogue = gettext.GNUTranslations(file)._catalog
        found[name] = [
            # A key starts with its context, and "~" or "_" marks a keyboard shortcut.
            (key.rpartition("\x04")[2], re.sub(r"\([_~]\w\)|[_~]", "", text).strip())
            for key, text in catalogue.items()
            if key and isinstance(key, str) and _is_translated(text)
        ]
    times = Counter(text for pairs in found.values() for _, text in pairs)
    return {name: [pair for pair in pairs if times[pair[1]] == 1] for name, pairs in found.items()}


def _help_pages(code: str) -> Labelled:
    folder = _package("help", code) / "usr/share/libreoffice/help" / code / "text"
    pages = [
        (_paragraphs(path), module == HELP_MODULES[0])
        for module in HELP_MODULES
        for path in sorted((folder / module).rglob("*.html"))
    ]
    found, seen = [], set()
    # Long pages embed short ones, so the shortest page that has a paragraph keeps it.
    for paragraphs, is_calc in sorted(pages, key=lambda page: len(page[0])):
        own = [each for each in dict.fromkeys(paragraphs) if each not in seen]
        seen.update(own)
        if len(own) >= FEWEST_PARAGRAPHS:
            found.append(("\n".join(own), is_calc))
    return found


def _paragraphs(path: Path) -> list[str]:
    marked_up = re.findall(r"<p id=.*?</p>", path.read_text(encoding="utf-8"), re.DOTALL)
    plain = (html.unescape(re.sub("<.*?>", "", each)).strip() for each in marked_up)
    return list(filter(_is_translated, plain))


def _is_translated(text: str) -> bool:
    letters = [char for char in text if char.isalpha()]
    return 2 * sum(map(str.isascii, letters)) < len(letters)


def _package(part: str, code: str) -> Path:
    """The folder in which a Debian package is unpacked. It is not installed."""
    name = f"libreoffice-{part}-{code.lower()}"
    if not (FOLDER / name).is_dir():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as staging:
            subprocess.run(["apt-get", "-qq", "download", name], cwd=staging, check=True)
            [archive] = Path(staging).glob("*.deb")
            subprocess.run(["dpkg", "-x", archive, name], cwd=staging, check=True)
            Path(staging, name).rename(FOLDER / name)
    return FOLDER / name
