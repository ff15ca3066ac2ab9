"""Names of namespaces, in which `*` stands for any text."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from ebbtide.common.errors import BadInput
from ebbtide.common.model import checked_by
from ebbtide.kube.kinds import is_namespace

ANY_NAMESPACE = "*"


def is_pattern(text: str) -> bool:
    return "*" in text


def fits_any(namespace: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(namespace, pattern) for pattern in patterns)


def _check(text: str) -> None:
    if not is_namespace(text.replace("*", "x")):
        raise BadInput(f"{text[:80]!r} is not a valid namespace, nor a pattern such as pr-*")


NamespacePattern = Annotated[str, checked_by(_check)]
