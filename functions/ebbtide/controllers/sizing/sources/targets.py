"""Which pods a VPA's `targetRef` stands for."""

from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.controllers.sizing.sources.once import Once
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind, api_path
from ebbtide.kube.objects import dig
from ebbtide.kube.selectors import Selector, parse_selector
from ebbtide.resources.sizing.workloads import Reference, WorkloadView


class _Target(NamedTuple):
    selector: Selector
    controller: Reference | None = None


class Targets:
    def __init__(self, kube: Kube, namespace: str, *, many: bool) -> None:
        """For `many`, each kind of workload is listed once."""
        self._kube, self._namespace, self._many = kube, namespace, many
        self._listed, self._scalable = Once(self._list), Once(self._discover)

    def selector(self, reference: Reference) -> Selector:
        """`BadInput` says what the user must put right. Any other error says nothing about the target."""
        if not (reference.kind and reference.name):
            raise BadInput("spec.targetRef needs a kind and a name")
        try:
            kind = reference.workload_kind
            target = self._workload(kind, reference.name) if kind else self._scale(reference)
        except ApiError as error:
            if error.code != 403:
                raise
            raise BadInput(f"{reference} cannot be read: {error}") from None
        if target is None:
            raise BadInput(f"{reference} does not exist")
        if (owner := target.controller) and (owner.workload_kind or self._scalable_kind(owner)):
            raise BadInput(f"{reference} is not the topmost controller; target {owner}")
        if not target.selector:
            raise BadInput(f"{reference} has no labels to find its pods by")
        return target.selector

    def _workload(self, kind: Kind, name: str) -> _Target | None:
        if self._many:
            return self._listed(kind).get(name)
        found = self._kube.get(kind.ref(self._namespace, name))
        return _target(WorkloadView(found, kind)) if found else None

    def _list(self, kind: Kind) -> dict[str, _Target]:
        workloads = (WorkloadView(each, kind) for each in self._kube.items(kind, self._namespace, limit=200))
        return {workload.name: _target(workload) for workload in workloads}

    def _scale(self, reference: Reference) -> _Target | None:
        if (kind := self._scalable_kind(reference)) is None:
            raise BadInput(
                f"the cluster has no kind {reference.kind} in {reference.api_version} with a scale subresource"
            )
        ref = kind.ref(self._namespace, reference.name)
        try:
            scale = self._kube.request("GET", f"{ref.path}/scale")
        except ApiError as error:
            if error.is_absence_of(ref):
                return None
            raise
        return _Target(parse_selector(dig(scale, "status", "selector") or ""))

    def _scalable_kind(self, reference: Reference) -> Kind | None:
        return self._scalable(reference.api_version).get(reference.kind)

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


def _target(workload: WorkloadView) -> _Target:
    return _Target(workload.selector, workload.controller)
