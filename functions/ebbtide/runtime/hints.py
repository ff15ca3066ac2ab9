"""What events mean. Each is only a hint to go and look, so nothing but names is taken from it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput
from ebbtide.common.times import LONGEST
from ebbtide.kube.kinds import Ref, is_name, is_namespace
from ebbtide.kube.objects import Obj, compact, dig, digest
from ebbtide.runtime import events
from ebbtide.runtime.events import CloudEvent

OUR_PREFIX = "dev.ebbtide."
#: We send these to others, and ignore them if a broker brings them back.
NOTIFICATION_PREFIX = "dev.ebbtide.stack."
CHANGED = "dev.ebbtide.object.changed.v1"
WAKE = "dev.ebbtide.wake.v1"
RESUME = "dev.ebbtide.resume.v1"
RESYNC = "dev.ebbtide.sweep.v1"
KNATIVE_PING = "dev.knative.sources.ping"
KNATIVE_CHANGES = {
    f"dev.knative.apiserver.{mode}.{change}" for mode in ("resource", "ref") for change in ("add", "update", "delete")
}
TYPES = {CHANGED, WAKE, RESUME, RESYNC, KNATIVE_PING, *KNATIVE_CHANGES}

#: The most objects that a `Wake` may name.
MOST_NAMED = 10


class Cause(StrEnum):
    """Where work comes from, in an event's extension `cause`. It decides what goes first."""

    #: A watch saw a change.
    CHANGE = "change"
    #: The same, among many in its namespace.
    BURST = "burst"
    #: A resync, a poll or a first list.
    BACKGROUND = "background"

    @classmethod
    def of(cls, event: CloudEvent) -> "Cause | None":
        """None for the marker of a controller, and for an event from outside."""
        given = event.get_extension("cause")
        return next((each for each in cls if each == given), None)


@dataclass(frozen=True, slots=True)
class Changed:
    """An object was added, changed or deleted."""

    api_version: str
    kind: str
    namespace: str
    name: str
    #: Reconcilers to which the change is known to mean nothing.
    spares: tuple[str, ...] = ()

    @classmethod
    def of(cls, ref: Ref) -> "Changed":
        return cls(ref.kind.api_version, ref.kind.name, ref.namespace, ref.name)

    def data(self) -> Obj:
        named = compact(apiVersion=self.api_version, kind=self.kind, namespace=self.namespace, name=self.name)
        return named | compact(spares=",".join(self.spares))

    def event(self) -> CloudEvent:
        return events.new(CHANGED, self.data(), subject=_path(self.kind, self.namespace, self.name))


@dataclass(frozen=True, slots=True)
class Wake:
    """The reconciler `function` should look at an object, at the time `due` or at once."""

    function: str
    namespace: str
    name: str
    due: float | None = None
    #: For a key that stands for a group: `NAMESPACE/NAME` of the members that it is about, which saves a list.
    about: tuple[str, ...] = ()

    def data(self) -> Obj:
        named = compact(function=self.function, namespace=self.namespace, name=self.name)
        return named | compact(due=self.due, about=",".join(self.about))

    def event(self) -> CloudEvent:
        subject = _path(self.function, self.namespace, self.name)
        return events.new(WAKE, self.data(), subject=subject, id_=digest(self.data(), length=32))


@dataclass(frozen=True)
class Resume:
    """A marker: the batch job `function` should go on from `progress`, whose form is its own."""

    function: str
    namespace: str
    name: str
    progress: Obj
    due: float | None = None

    def data(self) -> Obj:
        return Wake(self.function, self.namespace, self.name, self.due).data() | {"progress": self.progress}

    def event(self) -> CloudEvent:
        subject = _path(self.function, self.namespace, self.name)
        return events.new(RESUME, self.data(), subject=subject, id_=digest(self.data(), length=32))


@dataclass(frozen=True)
class Resync:
    """Starts a resync or, as a marker, goes on with one at a page of `kind`."""

    kind: str = ""
    token: str = ""

    def data(self) -> Obj:
        return compact(kind=self.kind, token=self.token)

    def event(self) -> CloudEvent:
        return events.new(RESYNC, self.data(), subject="sweep")


Marker = Wake | Resume
Hint = Changed | Wake | Resume | Resync


def read(event: CloudEvent) -> Hint | None:
    """None for a type that we do not know."""
    type_ = event.get_type()
    if type_ == KNATIVE_PING:
        return Resync()
    if type_ not in TYPES:
        return None
    data: Any = event.get_data()
    data = parse_json(data) if isinstance(data, bytes) else {} if data is None else data
    if not isinstance(data, dict):
        raise BadInput(f"the data of a {type_} event must be a JSON object")
    if type_ == RESYNC:
        return Resync(_text(data, "kind", required=False), _text(data, "token", required=False))
    if type_ in (WAKE, RESUME):
        due = data.get("due")
        if due is not None and not (isinstance(due, int | float) and 0 <= due < 3 * LONGEST):
            raise BadInput("data.due must be a time in seconds since 1970")
        target = _text(data, "function"), _text(data, "namespace", required=False), _text(data, "name")
        if type_ == RESUME and not isinstance(data.get("progress"), dict):
            raise BadInput("data.progress must be a JSON object")
        return Wake(*target, due, _about(data)) if type_ == WAKE else Resume(*target, data["progress"], due)
    inside = ("metadata",) if ".resource." in type_ else ()
    namespace = _text(data, *inside, "namespace", required=False)
    spares = tuple(filter(None, _text(data, "spares", required=False).split(","))) if type_ == CHANGED else ()
    return Changed(_text(data, "apiVersion"), _text(data, "kind"), namespace, _text(data, *inside, "name"), spares)


def names_only(event: CloudEvent) -> CloudEvent | None:
    """An event with the same meaning and id that is fit to be stored, as a whole object may hold secrets."""
    if (hint := read(event)) is None:
        return None
    return events.extended(hint.event(), id=event.get_id(), concern=event.get_extension("concern"))


def _about(data: Obj) -> tuple[str, ...]:
    members = tuple(filter(None, _text(data, "about", required=False).split(",")))
    parts = [member.partition("/") for member in members]
    if len(members) > MOST_NAMED or not all(is_namespace(namespace) and is_name(name) for namespace, _, name in parts):
        raise BadInput(f"data.about must be at most {MOST_NAMED} of NAMESPACE/NAME, with commas")
    return members


def _path(*parts: str) -> str:
    return "/".join(filter(None, parts))


def _text(data: Obj, *path: str, required: bool = True) -> str:
    value = dig(data, *path)
    if value in (None, "") and not required:
        return ""
    if not isinstance(value, str) or not 0 < len(value) <= events.MAX_ATTRIBUTE:
        raise BadInput(f"data.{'.'.join(path)} must be a string of 1 to {events.MAX_ATTRIBUTE} characters")
    return value
