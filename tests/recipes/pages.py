"""Take configuration from the recipe pages, so that tests run what readers copy."""

import re

from tests.support import ROOT

_FENCED = re.compile(r"^```[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_INSTALLED = {
    "spamnb": "/opt/spamnb/bin/spamnb",
    "model": "/var/lib/spamnb/model.db",
    "socket": "/run/spamnb/spamd.sock",
}


def block(page: str, name: str, **replacements: object) -> str:
    """The one fenced block of docs/recipes/PAGE.md that has `name` in its first line.

    `spamnb=`, `model=` and `socket=` replace those paths of the documented install. Any other
    key is the text to replace, as in `**{"/etc/dovecot": folder}`. Each must occur in the block.
    """
    blocks = _FENCED.findall((ROOT / "docs" / "recipes" / f"{page}.md").read_text())
    found = [text for text in blocks if name in text.partition("\n")[0]]
    assert len(found) == 1, f"{page}.md has {len(found)} blocks named {name}"
    [text] = found
    changes = {_INSTALLED.get(old, old): str(new) for old, new in replacements.items()}
    for old in changes:
        assert old in text, f"the {name} block of {page}.md has no {old}"
    if not changes:
        return text
    # One pass, longest first, so that no replacement is itself replaced.
    any_old = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)))
    return re.sub(any_old, lambda match: changes[match[0]], text)
