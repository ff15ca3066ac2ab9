"""AdmissionReview v1: from a review to a request, and from what the mutators say to an answer."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jsonpatch

from ebbtide.api.errors import BadInput
from ebbtide.api.kinds import Kind
from ebbtide.api.objects import Obj, compact, dig
from ebbtide.runtime.settings import Settings

_REVIEW = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
_MAX_WARNING = 250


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
class Judgement:
    """For a mutator that has more to say than the object."""

    object: Obj
    warnings: Sequence[str] = ()
    #: Why the object may not be stored.
    refusal: str = ""


Mutator = Callable[[Request, Settings], Obj | Judgement]


def review(body: Any, mutators: Sequence[Mutator], settings: Settings) -> Obj:
    """Denies only what a mutator refuses. An object that cannot be read goes on, for the API server to judge."""
    asked = dig(body, "request")
    if any(dig(body, key) != value for key, value in _REVIEW.items()) or not isinstance(dig(asked, "uid"), str):
        raise BadInput("expected an AdmissionReview of admission.k8s.io/v1 with a request.uid")
    response = {"uid": asked["uid"], "allowed": True}
    if isinstance(original := asked.get("object"), dict) and not asked.get("subResource"):
        group, kind = dig(asked, "kind", "group") or "", dig(asked, "kind", "kind")
        request = Request(group, kind, asked.get("operation"), original, str(asked.get("namespace") or ""))
        judgement = _judge(request, mutators, settings)
        response |= compact(warnings=list(dict.fromkeys(text[:_MAX_WARNING] for text in judgement.warnings)))
        if judgement.refusal:
            response |= {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": judgement.refusal}}
        elif judgement.object != original:
            operations = jsonpatch.make_patch(original, judgement.object).patch
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(operations).encode()).decode()}
    return _REVIEW | {"response": response}


def _judge(request: Request, mutators: Sequence[Mutator], settings: Settings) -> Judgement:
    warnings: list[str] = []
    for mutate in mutators:
        try:
            said = mutate(request, settings)
        except BadInput as error:
            said = Judgement(request.object, [f"Ebbtide left this object alone: {error}"])
        judgement = said if isinstance(said, Judgement) else Judgement(said)
        request, warnings = replace(request, object=judgement.object), [*warnings, *judgement.warnings]
        if judgement.refusal:
            return replace(judgement, warnings=warnings)
    return Judgement(request.object, warnings)
