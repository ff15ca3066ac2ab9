"""AdmissionReview v1: from a review to a request, and from what the mutators say to an answer."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import jsonpatch

from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput
from ebbtide.common.nesting import TOO_DEEP, pruned
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.runtime.settings import RuntimeSettings

S = TypeVar("S", bound=RuntimeSettings)

_REVIEW = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
_MAX_WARNING = 250
_LEFT_ALONE = "Ebbtide left this object alone"


@dataclass(frozen=True)
class Request:
    group: str
    kind: str
    operation: str
    object: Obj
    namespace: str = ""

    def is_for(self, kind: Kind, *operations: str) -> bool:
        return (self.group, self.kind) == (kind.group, kind.name) and self.operation in operations


@dataclass(frozen=True)
class Response:
    """For a mutator that has more to say than the object."""

    object: Obj
    warnings: Sequence[str] = ()
    #: Why the object may not be stored.
    refusal: str = ""


Mutator = Callable[[Request, S], Obj | Response]
Connect = Callable[[], Kube]


class Admits(NamedTuple):
    """Which requests the API server sends."""

    kind: Kind
    operations: Sequence[str]
    #: A label that the namespace must have, with the value `enabled`.
    opt_in: str = ""


@dataclass(frozen=True)
class Webhook(Generic[S]):
    """A controller's part in admission, at `/admit/NAME`."""

    admits: Sequence[Admits]
    #: Called once in a process, as a mutator may hold a cache.
    new_mutator: Callable[[Connect], Mutator[S]]
    #: Of the webhook's account, which is not the controller's.
    rights: Sequence[Obj] = ()
    #: Narrows the mutator for `/admit`, where it also gets the requests that are meant for others.
    on_shared_path: Callable[[Mutator[S], Connect], Mutator[S]] | None = None


def read(data: bytes) -> Any:
    """A review whose object is too deep has the error in its place."""
    try:
        return parse_json(data)
    except BadInput as error:
        if str(error) != TOO_DEEP or not isinstance(dig(body := parse_json(pruned(data, 2)), "request"), dict):
            raise
        return body | {"request": body["request"] | {"object": error}}


def review(body: Any, mutators: Sequence[Mutator[S]], settings: S) -> Obj:
    """Denies only what a mutator refuses. An object that cannot be read goes on, for the API server to validate."""
    asked = dig(body, "request")
    if any(dig(body, key) != value for key, value in _REVIEW.items()) or not isinstance(dig(asked, "uid"), str):
        raise BadInput("expected an AdmissionReview of admission.k8s.io/v1 with a request.uid")
    response = {"uid": asked["uid"], "allowed": True}
    if isinstance(original := asked.get("object"), BadInput):
        response["warnings"] = [f"{_LEFT_ALONE}: {original}"]
    elif isinstance(original, dict) and not asked.get("subResource"):
        group, kind = dig(asked, "kind", "group") or "", dig(asked, "kind", "kind")
        request = Request(group, kind, asked.get("operation"), original, str(asked.get("namespace") or ""))
        result = _mutate(request, mutators, settings)
        response |= compact(warnings=list(dict.fromkeys(text[:_MAX_WARNING] for text in result.warnings)))
        if result.refusal:
            response |= {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": result.refusal}}
        elif result.object != original:
            operations = jsonpatch.make_patch(original, result.object).patch
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(operations).encode()).decode()}
    return _REVIEW | {"response": response}


def _mutate(request: Request, mutators: Sequence[Mutator[S]], settings: S) -> Response:
    warnings: list[str] = []
    for mutate in mutators:
        try:
            said = mutate(request, settings)
        except BadInput as error:
            said = Response(request.object, [f"{_LEFT_ALONE}: {error}"])
        result = said if isinstance(said, Response) else Response(said)
        request, warnings = replace(request, object=result.object), [*warnings, *result.warnings]
        if result.refusal:
            return replace(result, warnings=warnings)
    return Response(request.object, warnings)
