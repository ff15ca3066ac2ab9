"""What an engine would do, in terms that fit both. It holds secrets in clear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

#: Leads to an attribute, through maps and lists.
Steps = tuple[str | int, ...]


class Difference(NamedTuple):
    path: Steps
    before: Any
    after: Any
    is_secret: bool = False
    is_unknown: bool = False


@dataclass(frozen=True)
class Step:
    address: str
    action: str
    #: Of all that the engine says of it.
    digest: str
    differences: Sequence[Difference] = ()
    #: The attributes that force a replacement.
    forcing: Sequence[Steps] = ()


@dataclass(frozen=True)
class Proposal:
    steps: list[Step]
    #: Stands for the state that it starts from.
    state: str
    #: Stands for the releases of the engine and its providers.
    versions: str
    #: The values that the engine marks as sensitive anywhere. It does not mark their copies.
    secrets: list[Any] = field(default_factory=list, repr=False)
    #: With which the engine can do exactly this later, if it has such a thing.
    file: bytes = field(default=b"", repr=False)


def differences(
    before: Any, after: Any, sensitive: Sequence[Any] = (), unknown: Any = None, path: Steps = ()
) -> Iterator[Difference]:
    """`sensitive` and `unknown` have the shape of the values, with True at the parts that are so."""
    is_whole = unknown is True or any(mark is True for mark in sensitive)
    given = [each for each in (before, after) if each is not None]
    if not is_whole and len({type(each) for each in given}) == 1 and any(map(_keys, (*given, unknown))):
        for key in dict.fromkeys(key for each in (before, after, unknown) for key in _keys(each)):
            marks = [_part(mark, key) for mark in sensitive]
            yield from differences(_part(before, key), _part(after, key), marks, _part(unknown, key), (*path, key))
    elif (is_unknown := _has_mark(unknown)) or before != after:
        yield Difference(path, before, after, any(map(_has_mark, sensitive)), is_unknown)


def marked(value: Any, marks: Any) -> Iterator[Any]:
    """The parts of a value at which `marks` has True."""
    if marks is True:
        yield value
    for key in _keys(marks):
        yield from marked(_part(value, key), marks[key])


def _keys(value: Any) -> Sequence[Any]:
    return list(value) if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)


def _part(value: Any, key: str | int) -> Any:
    if isinstance(value, list):
        return value[key] if isinstance(key, int) and key < len(value) else None
    return value.get(key) if isinstance(value, dict) else None


def _has_mark(marks: Any) -> bool:
    return marks is True or any(_has_mark(marks[key]) for key in _keys(marks))
