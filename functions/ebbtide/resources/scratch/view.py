"""A ScratchPolicy and a ScratchPressure as code reads them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ebbtide.common.codec import Line
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE
from ebbtide.resources.narrowing import written_spec
from ebbtide.resources.scratch.schema import Policy, PressureStatus


@dataclass(frozen=True)
class ScratchPolicyView(View):
    kind: Kind = SCRATCH_POLICY

    @property
    def spec(self) -> Obj:
        """Whole and as it was written, to notice any change."""
        return written_spec(self.raw)

    @cached_property
    def policy(self) -> Policy:
        return Policy.of(self.raw)


def in_order(stored: Iterable[ScratchPolicyView]) -> list[Policy]:
    """Of several that select a node, the first has it."""
    return sorted((each.policy for each in stored if not each.is_deleting), key=lambda policy: policy.name)


@dataclass(frozen=True)
class PodName:
    namespace: str
    name: str


@dataclass(frozen=True)
class Version:
    """The preconditions of a delete."""

    uid: str
    resource_version: str


POD_FORM = Line(PodName, "{namespace}/{name}")
VERSION_FORM = Line(Version, "{uid}/{resource_version}")


@dataclass(frozen=True)
class ScratchPressureView(View):
    """The record of what is done about one node. It is made when the pressure begins."""

    kind: Kind = SCRATCH_PRESSURE

    @cached_property
    def _status(self) -> PressureStatus:
        return PressureStatus.model_validate(self.status)

    def status_under(self, policy: Policy | None) -> PressureStatus:
        """A signal that tripped under another policy does not hold under this one."""
        same = policy is not None and policy.name == self._status.policy
        return self._status if same else self._status.model_copy(update={"signals": []})

    @property
    def pod(self) -> PodName | None:
        return POD_FORM.read(self._status.pod)

    @property
    def workspace_version(self) -> Version | None:
        """While the pod is to go with its Workspace."""
        return VERSION_FORM.read(self._status.workspace)

    @property
    def refused(self) -> list[str]:
        return self._status.refused
