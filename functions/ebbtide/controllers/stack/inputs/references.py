"""The places where a Workspace's spec names a Secret or a ConfigMap."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ebbtide.kube.kinds import CONFIG_MAP, SECRET, Kind, is_name
from ebbtide.kube.objects import Obj, dig


class Source(NamedTuple):
    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind.name}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Source | None":
        kind_name, _, name = text.partition("/")
        return next(
            (cls(kind, name) for kind in (SECRET, CONFIG_MAP) if kind.name == kind_name and is_name(name)), None
        )


@dataclass(frozen=True)
class Reference:
    source: Source
    #: None means all.
    keys: tuple[str, ...] | None = None
    optional: bool = False
    #: Only files can hold a ConfigMap's `binaryData`.
    mounted: bool = False
    #: Whether it only opens the way to a repository, an image or a volume, and so has no say in what a run does.
    is_login: bool = False


class _Place(NamedTuple):
    reference: Reference
    selector: Obj
    #: The field in which a selector names a Secret here.
    name_field: str = "name"
    #: For a ConfigMap: what holds the selector, its field there, and the field that a Secret takes.
    slot: tuple[Obj, str, str] | None = None


def find(spec: Obj) -> list[Reference]:
    return [place.reference for place in _places(spec)]


def redirected(spec: Obj, secrets: dict[Source, str]) -> Obj:
    """The spec, with the name of a Secret in the place of each of these sources."""
    spec = deepcopy(spec)
    for reference, selector, name_field, slot in list(_places(spec)):
        if name := secrets.get(reference.source):
            selector.pop("name", None)
            selector[name_field] = name
            if slot:
                holder, old, new = slot
                holder[new] = holder.pop(old)
    return spec


def _places(spec: Obj) -> Iterator[_Place]:
    pod = dig(spec, "podTemplate", "spec")
    for container in (spec, *_items(pod, "containers"), *_items(pod, "initContainers")):
        for variable in _items(container, "env"):
            yield from _either(variable.get("valueFrom"), "secretKeyRef", "configMapKeyRef")
        for whole in _items(container, "envFrom"):
            yield from _either(whole, "secretRef", "configMapRef")
    for volume in _items(pod, "volumes"):
        yield from _with(_either(volume, "secret", "configMap", "secretName"), mounted=True)
        for part in _items(volume.get("projected"), "sources"):
            yield from _with(_either(part, "secret", "configMap"), mounted=True)
        for driver in volume.values():
            login = dig(driver, "secretRef") or dig(driver, "nodePublishSecretRef")
            yield from _with(_named(SECRET, login), is_login=True)
    for login in _items(pod, "imagePullSecrets"):
        yield from _with(_named(SECRET, login), is_login=True)
    auth = dig(spec, "git", "auth") or {}
    for field, selector in (auth | (auth.get("githubApp") or {})).items():
        for place in _named(SECRET, selector):
            keys = (selector["key"], *(["known_hosts"] if field == "sshPrivateKey" else []))
            # Each key of `gitAuthSecret` is optional, but the Secret is not.
            yield place._replace(reference=replace(place.reference, keys=keys, optional=False, is_login=True))


def _either(holder: Any, secret: str, config_map: str, name_field: str = "name") -> Iterator[_Place]:
    yield from _named(SECRET, dig(holder, secret), name_field)
    for place in _named(CONFIG_MAP, dig(holder, config_map)):
        yield _Place(place.reference, place.selector, name_field, (holder, config_map, secret))


def _with(places: Iterator[_Place], **changes: Any) -> Iterator[_Place]:
    return (place._replace(reference=replace(place.reference, **changes)) for place in places)


def _named(kind: Kind, selector: Any, name_field: str = "name") -> Iterator[_Place]:
    if isinstance(name := dig(selector, name_field), str) and is_name(name):
        keys = tuple(str(each["key"]) for each in (selector, *_items(selector, "items")) if "key" in each)
        yield _Place(Reference(Source(kind, name), keys or None, bool(selector.get("optional"))), selector, name_field)


def _items(holder: Any, field: str) -> list[Obj]:
    """Most of a pod's template is checked only later, by the API server, so it may have any shape here."""
    found = dig(holder, field)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
