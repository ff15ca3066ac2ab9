"""Which pods a VPA's `targetRef` stands for."""

from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.controllers.sizing.once import Once
from ebbtide.controllers.sizing.pods import Selector, parse_selector, selector_of
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind, api_path
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources.sizing.schema import CONTROLLERS

_BY_NAME = {kind.name: kind for kind in CONTROLLERS}


class _Target(NamedTuple):
    selector: Selector
    controller: Obj | None = None


def controller_kind(reference: Obj) -> Kind | None:
    """Another product may have a StatefulSet of its own, so the group counts where it is given."""
    kind = _BY_NAME.get(reference.get("kind", ""))
    group = (reference.get("apiVersion") or "").rpartition("/")[0]
    return kind if kind and group in (kind.group, "", "extensions") else None


class Targets:
    def __init__(self, kube: Kube, namespace: str, *, many: bool) -> None:
        """For `many`, each kind of controller is listed once."""
        self._kube, self._namespace, self._many = kube, namespace, many
        self._listed, self._scalable = Once(self._list), Once(self._discover)

    def selector(self, vpa: Obj) -> Selector:
        """`BadInput` says what the user must put right. Any other error says nothing about the target."""
        reference = dig(vpa, "spec", "targetRef") or {}
        if not (reference.get("kind") and reference.get("name")):
            raise BadInput("spec.targetRef needs a kind and a name")
        title = f"{reference['kind']} {reference['name']}"
        try:
            kind = controller_kind(reference)
            target = self._controller(kind, reference["name"]) if kind else self._scale(reference)
        except ApiError as error:
            if error.code != 403:
                raise
            raise BadInput(f"{title} cannot be read: {error}") from None
        if target is None:
            raise BadInput(f"{title} does not exist")
        if (owner := target.controller) and (controller_kind(owner) or self._scalable_kind(owner)):
            raise BadInput(f"{title} is not the topmost controller; target {owner['kind']} {owner['name']}")
        if not target.selector:
            raise BadInput(f"{title} has no labels to find its pods by")
        return target.selector

    def _controller(self, kind: Kind, name: str) -> _Target | None:
        if self._many:
            return self._listed(kind).get(name)
        found = self._kube.get(kind.ref(self._namespace, name))
        return _target(kind, found) if found else None

    def _list(self, kind: Kind) -> dict[str, _Target]:
        return {
            each["metadata"]["name"]: _target(kind, each) for each in self._kube.items(kind, self._namespace, limit=200)
        }

    def _scale(self, reference: Obj) -> _Target | None:
        if (kind := self._scalable_kind(reference)) is None:
            version = reference.get("apiVersion") or "v1"
            raise BadInput(f"the cluster has no kind {reference['kind']} in {version} with a scale subresource")
        ref = kind.ref(self._namespace, reference["name"])
        try:
            scale = self._kube.request("GET", f"{ref.path}/scale")
        except ApiError as error:
            if error.is_absence_of(ref):
                return None
            raise
        return _Target(parse_selector(dig(scale, "status", "selector") or ""))

    def _scalable_kind(self, reference: Obj) -> Kind | None:
        return self._scalable(reference.get("apiVersion") or "v1").get(reference["kind"])

    def _discover(self, api_version: str) -> dict[str, Kind]:
        try:
            resources = self._kube.request("GET", api_path(api_version)).get("resources") or ()
        except ApiError as error:
            if error.code != 404:
                raise
            return {}
        names = {each["name"] for each in resources}
        scalable = [each for each in resources if f"{each['name']}/scale" in names and each["namespaced"]]
        return {each["kind"]: Kind(api_version, each["kind"], each["name"], discovered=True) for each in scalable}


def _target(kind: Kind, obj: Obj) -> _Target:
    selector = dig(obj, "spec", "selector") or {}
    if kind.name == "CronJob":
        selector = {"matchLabels": dig(obj, "spec", "jobTemplate", "spec", "template", "metadata", "labels")}
    elif kind.name == "ReplicationController":
        selector = {"matchLabels": selector}
    owners = obj["metadata"].get("ownerReferences", ())
    return _Target(selector_of(selector), next((owner for owner in owners if owner.get("controller")), None))
