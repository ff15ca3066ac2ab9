"""Lays the order among Stacks out as a tree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

_MAX_INDENT = 60


class _Stack(Protocol):
    @property
    def namespace(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def after(self) -> Sequence[str]: ...


S = TypeVar("S", bound=_Stack)
_Key = tuple[str, str]


class Branch(NamedTuple, Generic[S]):
    stack: S
    #: The lines that lead to it.
    prefix: str
    #: Those of `stack.after` that are in the tree.
    after: list[str]


def in_tree_order(stacks: Iterable[S]) -> Iterator[Branch[S]]:
    """Each stands once, below the last to run of those that it comes after."""
    found = {(each.namespace, each.name): each for each in sorted(stacks, key=lambda each: (each.namespace, each.name))}
    above = {key: [(key[0], name) for name in each.after if (key[0], name) in found] for key, each in found.items()}
    parents, below = _parents(above), defaultdict[_Key | None, list[_Key]](list)
    for key in found:
        below[parents.get(key)].append(key)
    unlisted = [(key, "", "") for key in reversed(below[None])]
    while unlisted:
        key, prefix, indent = unlisted.pop()
        yield Branch(found[key], prefix, [name for _, name in above[key]])
        for place, child in enumerate(reversed(below[key])):
            branch, further = ("├─ ", "│  ") if place else ("└─ ", "   ")
            unlisted.append((child, indent + branch, (indent + further)[:_MAX_INDENT]))


def _parents(above: dict[_Key, list[_Key]]) -> dict[_Key, _Key]:
    """Those in a cycle or below one are never placed, and so have none."""
    waiting, below = {key: len(others) for key, others in above.items()}, defaultdict[_Key, list[_Key]](list)
    for key, others in above.items():
        for other in others:
            below[other].append(key)
    parents, placed = {}, [key for key, count in waiting.items() if not count]
    for key in placed:
        for child in below[key]:
            waiting[child] -= 1
            if not waiting[child]:
                parents[child] = key
                placed.append(child)
    return parents
