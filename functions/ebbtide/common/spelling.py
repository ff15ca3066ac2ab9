"""What a name that matches nothing was probably meant to be."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


def suggestion(word: str, known: Iterable[str], aliases: Mapping[str, str] | None = None) -> str:
    """The end of a message, such as `; did you mean shop?`. It is empty if nothing is near."""
    meanings = dict(aliases or {}) | {name.lower(): name for name in known}
    near = get_close_matches(word[:253].lower(), meanings, n=1)
    return f"; did you mean {meanings[near[0]]}?" if near else ""
