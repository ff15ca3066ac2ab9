"""A VPA's histories in its SizingCheckpoint, and in the VPA's own checkpoints."""

import json
from collections.abc import Iterable
from contextlib import suppress

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.controllers.sizing.pods import Selector
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.kinds import Ref, is_name
from ebbtide.kube.objects import Obj, annotation, compact, dig, digest
from ebbtide.recommender import v3
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, VPA_CHECKPOINT
from ebbtide.resources.sizing.schema import ROUND, TARGET
from ebbtide.runtime.plan import Write

#: By container name.
Histories = dict[str, History]
#: How far another machine's clock may be ahead of this one's.
CLOCK_SKEW = 300


def load(checkpoint: Obj, tuning: Tuning) -> Histories:
    try:
        saved = json.loads(checkpoint["spec"]["histories"]).items()
    except (KeyError, ValueError, AttributeError, RecursionError):
        raise BadInput("the history cannot be read: it is not a JSON object") from None
    return {container: History.load(history, tuning) for container, history in saved}


def write(vpa: Ref, seen: Obj | None, histories: Histories, began: float, target: str = "") -> Write:
    """Fails unless the checkpoint is still as it was `seen`, or still absent. That is what keeps samples safe."""
    text = json.dumps({container: history.save() for container, history in histories.items()}, separators=(",", ":"))
    notes = compact(**{ROUND: repr(began), TARGET: target})
    metadata = {"name": vpa.name, "namespace": vpa.namespace, "annotations": notes}
    body = CHECKPOINT.new(metadata, spec={"histories": text})
    return Write("patch" if seen else "create", CHECKPOINT.ref_to(body), body, seen)


def target_of(vpa: Obj, selector: Selector) -> str:
    """Empty if the target could not be read."""
    return f"{vpa['spec']['targetRef']['name']} {digest(sorted(map(str, selector)))}" if selector else ""


def is_of_another(checkpoint: Obj, target: str) -> bool:
    """A workload that has kept either its name or its selector is still the same one."""
    noted = annotation(checkpoint, TARGET)
    return bool(noted and target and set(noted.split()).isdisjoint(target.split()))


def round_of(checkpoint: Obj | None, now: float) -> float:
    """0 if there is none. One from the future would hold up every round until then."""
    with suppress(ValueError):
        if 0 < (began := float(annotation(checkpoint, ROUND) or 0)) <= now + CLOCK_SKEW:
            return began
    return 0


def is_old(checkpoint: Obj, settings: SizingSettings, now: float) -> bool:
    written = round_of(checkpoint, now) or parse_time(checkpoint["metadata"]["creationTimestamp"])
    return now - written >= settings.checkpoints_gc_interval


def imported(theirs: Iterable[Obj], tuning: Tuning) -> Histories:
    """From one VPA's own checkpoints. Of two for one container, the later wins."""
    histories = {}
    for checkpoint in sorted(theirs, key=lambda each: dig(each, "status", "lastUpdateTime") or ""):
        try:
            histories[dig(checkpoint, "spec", "containerName") or ""] = v3.load(checkpoint.get("status") or {}, tuning)
        except BadInput as error:
            logs.failure("left out a checkpoint", error, target=VPA_CHECKPOINT.ref_to(checkpoint))
    return histories


def exported(namespace: str, by_vpa: dict[str, Histories], theirs: Iterable[Obj], now: float) -> list[Obj]:
    """Under the names that the VPA would give them, unless another pair has that one: a-b + c, or a + b-c."""
    ours = [(vpa, container) for vpa, histories in by_vpa.items() for container in histories]
    holders = {each["metadata"]["name"]: _pair(each) for each in theirs}
    documents = []
    for vpa, container in ours:
        name = f"{vpa}-{container}"
        if holders.setdefault(name, (vpa, container)) != (vpa, container) or not is_name(name):
            name = f"{name[:230].rstrip('-.')}-{digest(vpa, container)}"
        spec, status = {"vpaObjectName": vpa, "containerName": container}, v3.export(by_vpa[vpa][container], now)
        documents.append(VPA_CHECKPOINT.new({"name": name, "namespace": namespace}, spec=spec, status=status))
    return documents


def _pair(theirs: Obj) -> tuple[str, str]:
    return dig(theirs, "spec", "vpaObjectName"), dig(theirs, "spec", "containerName")
