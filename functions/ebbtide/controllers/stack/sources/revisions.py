"""The outcome of looking a source up, and how it is kept in the Stack's `ebbtide.dev/revision`."""

from dataclasses import dataclass, field

from ebbtide.common.codec import Json
from ebbtide.git.urls import is_commit
from ebbtide.kube.objects import digest
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView


@dataclass(frozen=True)
class Unavailable:
    problem: str


Revision = str | Unavailable


@dataclass(frozen=True)
class _LookUp:
    #: A digest of the Stack's spec and request. A new one voids the look-up.
    occasion: str = field(metadata={"key": "for"})
    commit: str | None = None
    error: str | None = None


_FORM = Json(_LookUp, format=1)


def annotation(stack: StackView, revision: Revision) -> str:
    if isinstance(revision, Unavailable):
        return _FORM.encode(_LookUp(_occasion(stack), error=revision.problem[:1000]))
    return _FORM.encode(_LookUp(_occasion(stack), commit=revision))


def stored(stack: StackView) -> Revision | None:
    found = _FORM.read(stack.annotations.get(names.REVISION))
    if found is None or found.occasion != _occasion(stack):
        return None
    if found.error is not None:
        return Unavailable(found.error)
    return found.commit if is_commit(found.commit or "") else None


def _occasion(stack: StackView) -> str:
    return digest(stack.uid, stack.generation, stack.reconcile_request)
