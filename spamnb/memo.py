"""A bounded cache for per-header work, where even a call to `lru_cache` would show."""

from collections.abc import Callable

_MAX_KEYS = 20_000
_MAX_KEY_CHARS = 200


class Memo[Value](dict[str, Value]):
    """`memo[key]` is `function(key)`."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, key: str) -> Value:
        value = self._function(key)
        if len(self) >= _MAX_KEYS:
            self.clear()
        if len(key) <= _MAX_KEY_CHARS:
            self[key] = value
        return value
