"""What the annotation `ebbtide.dev/pod-size` of a Workspace records. Any change of it replaces the pod."""

from dataclasses import dataclass

from ebbtide.common.codec import Line
from ebbtide.common.quantities import Requests, format_requests
from ebbtide.pods.requests import read_requests
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write


@dataclass(frozen=True)
class _Size:
    requests: str
    #: The UID of the pod that was to go, which makes the record new even if the requests are not.
    replaced_pod: str = ""


@dataclass(frozen=True)
class _Refusal:
    requests: str


_SIZE_FORM = Line(_Size, "{requests};{replaced_pod}", "{requests}", requests="[^;]+", replaced_pod=".*")
_REFUSAL_FORM = Line(_Refusal, ";{requests} was refused")


def recorded(workspace: WorkspaceView) -> Requests:
    """The requests with which pods are made. Empty for the idle size."""
    size = _SIZE_FORM.read(workspace.annotations.get(names.POD_SIZE))
    return read_requests(size.requests) if size else {}


def refused(workspace: WorkspaceView) -> Requests | None:
    """The requests with which no pod could be made."""
    refusal = _REFUSAL_FORM.read(workspace.annotations.get(names.POD_SIZE))
    return read_requests(refusal.requests) if refusal else None


def record(workspace: WorkspaceView, requests: Requests, replaced_pod: str | None) -> Write:
    size = _Size(format_requests(requests), replaced_pod or "")
    return plan.patch_metadata(workspace, annotations={names.POD_SIZE: _SIZE_FORM.encode(size) if requests else None})


def record_refusal(workspace: WorkspaceView, requests: Requests) -> Write:
    refusal = _Refusal(format_requests(requests))
    return plan.patch_metadata(workspace, annotations={names.POD_SIZE: _REFUSAL_FORM.encode(refusal)})
