"""Puts histories into a SizingCheckpoint, and moves them from and to the VPA's own checkpoints."""

import json
from collections.abc import Iterable

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.kube.kinds import Ref, is_name
from ebbtide.kube.objects import Obj, digest
from ebbtide.recommender import v3
from ebbtide.recommender.history import Histories
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, VPA_CHECKPOINT
from ebbtide.resources.sizing.schema import PASS_BEGAN, TARGET
from ebbtide.resources.sizing.view import TARGET_FORM, TargetIdentity, VpaCheckpointView


def render(vpa: Ref, histories: Histories, began: float, target: TargetIdentity | None = None) -> Obj:
    text = json.dumps({container: history.save() for container, history in histories.items()}, separators=(",", ":"))
    annotations = {PASS_BEGAN: repr(began)} | ({TARGET: TARGET_FORM.encode(target)} if target else {})
    metadata = {"name": vpa.name, "namespace": vpa.namespace, "annotations": annotations}
    return CHECKPOINT.new(metadata, spec={"histories": text})


def imported(theirs: Iterable[VpaCheckpointView], tuning: Tuning) -> Histories:
    """From one VPA's own checkpoints. Of two for one container, the later wins."""
    histories = {}
    for checkpoint in sorted(theirs, key=lambda each: each.last_update_time):
        try:
            histories[checkpoint.container] = checkpoint.history(tuning)
        except BadInput as error:
            logs.failure("left out a checkpoint", error, target=checkpoint.ref)
    return histories


def exported(
    namespace: str, by_vpa: dict[str, Histories], theirs: Iterable[VpaCheckpointView], now: float
) -> list[Obj]:
    """Under the names that the VPA would give them, unless another pair has that one: a-b + c, or a + b-c."""
    ours = [(vpa, container) for vpa, histories in by_vpa.items() for container in histories]
    taken = {each.name: (each.vpa, each.container) for each in theirs}
    documents = []
    for vpa, container in ours:
        name = f"{vpa}-{container}"
        if taken.setdefault(name, (vpa, container)) != (vpa, container) or not is_name(name):
            name = f"{name[:230].rstrip('-.')}-{digest(vpa, container)}"
        spec, status = {"vpaObjectName": vpa, "containerName": container}, v3.export(by_vpa[vpa][container], now)
        documents.append(VPA_CHECKPOINT.new({"name": name, "namespace": namespace}, spec=spec, status=status))
    return documents
