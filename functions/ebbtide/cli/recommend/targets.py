"""The workloads that a command names, and those that its patches are for."""

from collections.abc import Sequence
from pathlib import Path

from ebbtide.cli.recommend.samples import Row
from ebbtide.common.documents import items_of, located, read_file
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.spelling import suggestion
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.recommender.amounts import from_quantities, to_quantities
from ebbtide.resources.sizing.workloads import DEPLOYMENT, WORKLOADS, WorkloadView, with_containers, workload_of

_SHORT_NAMES = {"deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "cj": "cronjob", "rs": "replicaset"}


def parse(argument: str) -> tuple[Kind | None, str]:
    """Takes NAME, or KIND/NAME as kubectl does."""
    given, _, name = argument.lower().rpartition("/")
    word = given.partition(".")[0]
    kinds = {spelling: kind for kind in WORKLOADS for spelling in (kind.name.lower(), kind.plural)}
    if word and (word := _SHORT_NAMES.get(word, word)) not in kinds:
        raise BadInput(f"{given[:80]} is no built-in kind of workload{suggestion(word, kinds)}")
    return kinds.get(word), name


def named(workloads: Sequence[WorkloadView], argument: str, where: str) -> list[WorkloadView]:
    kind, name = parse(argument)
    if not (found := [each for each in workloads if each.name == name and kind in (None, each.kind)]):
        known = [f"{each.kind.name.lower()}/{each.name}" if kind else each.name for each in workloads]
        raise EbbtideError(f"there is no workload {argument} in {where}{suggestion(argument, known)}")
    return found


def in_file(path: Path) -> list[WorkloadView]:
    """Among any other manifests."""
    found, kinds = [], {(kind.api_version, kind.name): kind for kind in WORKLOADS}
    for where, document in read_file(path):
        for item in items_of(document):
            if kind := kinds.get((str(dig(item, "apiVersion")), str(dig(item, "kind")))):
                with located(where):
                    found.append(_checked(WorkloadView(item, kind)))
    if not found:
        raise BadInput(f"{path}: holds no Deployment or other workload")
    return found


def matching(workloads: Sequence[WorkloadView], namespace: str, name: str) -> WorkloadView | None:
    """Manifests and samples may each lack the namespace."""
    found = [each for each in workloads if each.name == name and (not namespace or each.namespace in ("", namespace))]
    if len(found) > 1:
        raise BadInput(f"several workloads are named {name}; give KIND/{name}, or manifests with only one of them")
    return found[0] if found else None


def from_samples(rows: Sequence[Row], namespace: str, name: str, kind: Kind | None) -> WorkloadView:
    """As far as they tell. Its limits are the latest that they have."""
    limits: dict[str, Obj] = {}
    for row in rows:
        limits.setdefault(row.container, {}).update(compact(cpu=row.cpu_limit or None, memory=row.memory_limit or None))
    containers = [{"name": each, "resources": {"limits": to_quantities(found)}} for each, found in limits.items()]
    kind = kind or workload_of(rows[-1].pod)[1] or DEPLOYMENT
    return WorkloadView(with_containers(kind, namespace, name, containers), kind)


def _checked(workload: WorkloadView) -> WorkloadView:
    try:
        workload.kind.ref(workload.namespace, workload.name)
        for limits in workload.limits.values():
            from_quantities(limits)
    except (LookupError, TypeError, AttributeError):
        raise BadInput(f"the {workload.kind.name} needs a name, and a pod template with named containers") from None
    return workload
