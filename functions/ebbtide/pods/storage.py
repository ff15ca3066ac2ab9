"""Reads what a pod spec says about local storage, and raises its requests to cover its claim."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import MAX_BYTES, bytes_quantity, format_bytes, parse_quantity, parse_size
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView

RESOURCE = "ephemeral-storage"


def stored_bytes(quantity: object, rounded: Callable[[Fraction], int] = math.ceil) -> int:
    """A quantity that the API server has accepted, where only an endless exponent is beyond our parser."""
    return _parsed(str(quantity)[:200], rounded) if quantity else 0


@lru_cache(maxsize=1024)
def _parsed(text: str, rounded: Callable[[Fraction], int]) -> int:
    try:
        return max(0, min(rounded(parse_quantity(text)), MAX_BYTES))
    except BadInput:
        return MAX_BYTES


def claim(spec: Obj) -> int:
    return max(request(spec), sum(size_limits(spec).values()))


def request(spec: Obj) -> int:
    """What the scheduler counts."""
    return _at_peak(spec, _request_of) + _overhead(spec)


def limit(spec: Obj) -> int:
    """What the kubelet holds the whole pod to, or 0. A container without a limit adds nothing."""
    total = _at_peak(spec, limit_of)
    return total and total + _overhead(spec)


def limit_of(container: Obj) -> int:
    return stored_bytes(_stated(container, "limits"))


def size_limits(spec: Obj) -> dict[str, int]:
    """Of the emptyDirs on disk that have one."""
    return {name: size for name, given in _on_disk(spec).items() if (size := stored_bytes(given.get("sizeLimit")))}


def running_containers(spec: Obj) -> list[Obj]:
    return [*(spec.get("containers") or ()), *filter(_is_sidecar, spec.get("initContainers") or ())]


def covered(spec: Obj) -> Obj:
    """The spec with requests raised to its claim, as far as the limits allow."""
    if (wanted := claim(spec)) == request(spec):
        return spec
    containers, sized = running_containers(spec), size_limits(spec)
    missing = wanted - _overhead(spec) - sum(map(_request_of, containers))
    raised = {}
    for container in sorted(containers, key=lambda container: not _mounts(container, sized)):
        now, ceiling = _request_of(container), _stated(container, "limits")
        room = missing if ceiling is None else min(missing, stored_bytes(ceiling, math.floor) - now)
        if room > 0:
            asked = {"resources": {"requests": {RESOURCE: bytes_quantity(now + room)}}}
            raised[container["name"]], missing = merge(container, asked), missing - room
    groups = [group for group in ("initContainers", "containers") if spec.get(group)]
    return spec | {group: [raised.get(each["name"], each) for each in spec[group]] for group in groups}


def limit_warnings(spec: Obj) -> Iterator[str]:
    """About limits that will not do what they seem to."""
    cap, sizes = limit(spec), sum(size_limits(spec).values())
    if cap and (unlimited := [each["name"] for each in running_containers(spec) if not limit_of(each)]):
        limited = [each["name"] for each in _all_containers(spec) if limit_of(each)]
        yield (
            f"The {RESOURCE} limit of {', '.join(limited[:2])} caps the whole pod at {format_bytes(cap)}, "
            f"although {', '.join(unlimited[:2])} has none."
        )
    if 0 < cap < sizes:
        yield (
            f"The emptyDirs may hold {format_bytes(sizes)}, but the kubelet evicts the pod "
            f"at its {RESOURCE} limit of {format_bytes(cap)}."
        )
    ceilings = {f"limit of {each['name']}": _stated(each, "limits") for each in _all_containers(spec)}
    ceilings |= {f"sizeLimit of {name}": given.get("sizeLimit") for name, given in _on_disk(spec).items()}
    for what, given in ceilings.items():
        if str(given).endswith("m"):
            yield f"The {what}, {given}, is in thousandths of a byte. Mi may be meant."


def with_scratch_size(spec: Obj, workspace: WorkspaceView, default: object) -> Obj:
    """A workspace's pod spec with its size, and a request to match. What its podTemplate says of the volume stands."""
    stated = workspace.annotations.get(names.SCRATCH_SIZE)
    try:
        size = parse_size((default or 0) if stated is None else stated)
    except BadInput as error:
        raise BadInput(f"metadata.annotations.{names.SCRATCH_SIZE}: {error}") from None
    if not size or (given := _on_disk(spec).get(names.WORK_VOLUME)) is None:
        return spec
    volume = {"name": names.WORK_VOLUME, "emptyDir": {"sizeLimit": bytes_quantity(size)} | given}
    return covered(merge(spec, {"volumes": [volume]}))


def _at_peak(spec: Obj, amount: Callable[[Obj], int]) -> int:
    """An init container runs alone, but for the sidecars before it."""
    sidecars = peak = 0
    for container in spec.get("initContainers") or ():
        peak = max(peak, sidecars + amount(container))
        sidecars += amount(container) if _is_sidecar(container) else 0
    return max(peak, sidecars + sum(map(amount, spec.get("containers") or ())))


def _request_of(container: Obj) -> int:
    """The API server makes a missing request equal to the limit, but not yet in a template."""
    given = _stated(container, "requests")
    return limit_of(container) if given is None else stored_bytes(given)


def _stated(container: Obj, side: str) -> object:
    return dig(container, "resources", side, RESOURCE)


def _overhead(spec: Obj) -> int:
    return stored_bytes(dig(spec, "overhead", RESOURCE))


def _on_disk(spec: Obj) -> dict[str, Obj]:
    """Any medium is memory of some sort."""
    empty = {volume["name"]: volume.get("emptyDir") for volume in spec.get("volumes") or ()}
    return {name: given for name, given in empty.items() if isinstance(given, dict) and not given.get("medium")}


def _all_containers(spec: Obj) -> list[Obj]:
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


def _is_sidecar(container: Obj) -> bool:
    return container.get("restartPolicy") == "Always"


def _mounts(container: Obj, volumes: dict[str, int]) -> bool:
    return any(str(mount.get("name")) in volumes for mount in container.get("volumeMounts") or ())
