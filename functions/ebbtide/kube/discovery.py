"""The kinds that a cluster serves."""

from collections.abc import Callable
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.spelling import suggestion
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CRD, Kind, Ref, api_path
from ebbtide.kube.objects import Obj


class UnknownKind(BadInput):
    """The cluster does not serve it."""


def find_kind(kube: Kube, api_version: str, name: str) -> Kind:
    try:
        resources = _resources(kube, api_version)
    except ApiError as error:
        if error.code != 404:
            raise
        raise UnknownKind(f"the cluster does not serve {api_version}, and so has no kind {name}") from None
    for resource in resources:
        if resource["kind"].lower() == name.lower():
            return _kind(api_version, resource)
    aliases = {alias: each["kind"] for each in resources for alias in (each["name"], *each.get("shortNames", ()))}
    meant = suggestion(name, aliases.values(), aliases)
    raise UnknownKind(f"the cluster has no kind {name[:80]} in {api_version}{meant}")


def has_resource(kube: Kube, api_version: str, name: str) -> bool:
    return any(resource["name"] == name for resource in kube.request("GET", api_path(api_version))["resources"])


def definition_of(kind: Kind) -> Ref:
    return CRD.ref("", f"{kind.plural}.{kind.group}")


def verbs(kube: Kube, kind: Kind) -> list[str]:
    """What the cluster allows on a custom kind: nothing, if it is not served. That is never concluded from a 404."""
    groups = kube.request("GET", "/apis")["groups"]
    if not any(version["groupVersion"] == kind.api_version for group in groups for version in group["versions"]):
        return []
    return next((each["verbs"] for each in _resources(kube, kind.api_version) if each["name"] == kind.plural), [])


class Unavailable(NamedTuple):
    api_version: str
    error: ApiError

    def __str__(self) -> str:
        return f"{self.api_version} was left out: {self.error}"


def deletable_kinds(kube: Kube, on_failure: Callable[[Unavailable], None]) -> list[Kind]:
    """Each once, in its preferred version. An API that is down, as aggregated ones often are, hides no other."""
    versions = ["v1"]
    for group in kube.request("GET", "/apis")["groups"]:
        versions += [version["groupVersion"] for version in (group["preferredVersion"], *group["versions"])]
    kinds: dict[tuple[str, str], Kind] = {}
    for version in dict.fromkeys(versions):
        try:
            for resource in _resources(kube, version):
                if {"list", "delete"} <= set(resource["verbs"]):
                    kind = _kind(version, resource)
                    kinds.setdefault((kind.group, kind.plural), kind)
        except ApiError as error:
            if error.code in (0, 429):
                raise
            on_failure(Unavailable(version, error))
    return list(kinds.values())


def _resources(kube: Kube, api_version: str) -> list[Obj]:
    listed = kube.request("GET", api_path(api_version)).get("resources") or ()
    return [resource for resource in listed if "/" not in resource["name"]]


def _kind(api_version: str, resource: Obj) -> Kind:
    names, short_names = (resource["kind"], resource["name"]), tuple(resource.get("shortNames", ()))
    return Kind(api_version, *names, resource["namespaced"], discovered=True, short_names=short_names)
