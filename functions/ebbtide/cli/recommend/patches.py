"""Advice as a strategic merge patch, which kustomize and kubectl take as it is."""

from typing import NamedTuple

from ebbtide.cli.recommend.advice import Container, Workload
from ebbtide.kube.objects import Obj, compact
from ebbtide.recommender.amounts import CPU, Amounts, from_quantities, to_quantities
from ebbtide.recommender.estimate import capped, rounded_up
from ebbtide.resources.sizing.workloads import WorkloadView, with_containers

_MI = 2**20


class Patch(NamedTuple):
    #: None if there is nothing to set.
    body: Obj | None
    #: What each container's figures rest on.
    histories: list[str]
    warnings: list[str]


def patch_for(
    workload: Workload, target: WorkloadView, most: Amounts, *, raise_limits: bool = False, omit_namespace: bool = False
) -> Patch:
    containers, histories, warnings = [], [], [*workload.cautions]
    for container in workload.containers:
        if (limits := target.limits.get(container.name)) is None:
            warnings.append(f"{container.name} is not in the pod template, and was left out")
            continue
        policy = workload.vpa.policy_for(container.name).max_allowed if workload.vpa else {}
        resources, notes = _resources(container, limits, most | policy, raise_limits=raise_limits)
        containers.append({"name": container.name, "resources": resources})
        histories.append(container.history)
        warnings += [*notes, *container.warnings(from_quantities(resources["requests"]))]
    sidecars = [each for each in containers if each["name"] in target.init_containers]
    namespace, others = (
        "" if omit_namespace else target.namespace,
        [each for each in containers if each not in sidecars],
    )
    whole = with_containers(target.kind, namespace, target.name, others, sidecars)
    return Patch(whole if containers else None, histories, warnings)


def _resources(container: Container, limits: Obj, most: Amounts, *, raise_limits: bool) -> tuple[Obj, list[str]]:
    wanted = capped({name: round_figure(name, amount) for name, amount in container.target.items()}, {}, most)
    requests, allowed = to_quantities(wanted), from_quantities(limits)
    over = [name for name in wanted if wanted[name] > allowed.get(name, wanted[name])]
    if raise_limits:
        return compact(requests=requests, limits={name: requests[name] for name in over}), []
    notes = [
        f"{container.name} needs more {name} than its limit of {limits[name]}, which is all that it requests here; "
        f"--raise-limits gives it {requests[name]}"
        for name in over
        if container.target[name] > allowed[name]
    ]
    return {"requests": requests | {name: str(limits[name]) for name in over}}, notes


def round_figure(resource: str, amount: int) -> int:
    """Upwards, by at most a tenth, or 5m and 4Mi."""
    if resource == CPU:
        return rounded_up(amount, 5 if amount < 100 else 10 if amount < 500 else 50 if amount < 2000 else 100)
    return rounded_up(amount, max(4 * _MI, 2 ** amount.bit_length() // 32))
