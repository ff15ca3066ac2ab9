"""Pieces of a page."""

from collections.abc import Iterable, Sequence

from generators.files import NOTE


def page(paragraphs: Iterable[str]) -> str:
    return f"<!-- {NOTE} -->\n" + "\n\n".join(paragraphs) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([first, "|---" * len(header) + "|", *others])


def code(value: object) -> str:
    return "" if value in (None, "") else f"`{value}`"
