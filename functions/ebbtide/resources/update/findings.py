"""What stops a run until a person accepts it. Its id follows from what was found, so accepting one waives no other."""

from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, annotation, digest
from ebbtide.resources import names

#: A condition of an Update and its Stack. Its message is the id alone.
TYPE = "NeedsAcceptance"


def id_of(reason: str, *found: object) -> str:
    return digest(reason, found, length=10)


def condition(reason: str, id_: str) -> Condition:
    return Condition(TYPE, True, reason, id_)


def pending(obj: Obj) -> str | None:
    found = conditions.find(obj, TYPE)
    return found.message if found and found.status else None


def accepted(obj: Obj) -> list[str]:
    return (annotation(obj, names.ACCEPT) or "").lower().replace(",", " ").split()


def is_accepted(stack: Obj) -> bool:
    """Whether a person has accepted what stopped the last run."""
    return pending(stack) in accepted(stack)
