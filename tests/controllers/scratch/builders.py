"""Pods, nodes and the Summary API's answers, with sizes in MiB."""

from ebbtide.common.times import format_time
from ebbtide.controllers.scratch.nodes.summary import Summary
from ebbtide.controllers.scratch.nodes.usage import account
from ebbtide.controllers.scratch.nodes.view import NodeView, PodView
from ebbtide.kube import conditions
from ebbtide.kube.kinds import NODE, POD
from ebbtide.resources.scratch.schema import Policy

MI = 2**20
STORAGE = "ephemeral-storage"
SAMPLED, NOW = 1_700_000_000, 2_000_000_000
#: The garbage collector cannot look this kind up, and so leaves the pod alone.
CONTROLLER = {"apiVersion": "example.invalid/v1", "kind": "Build", "name": "b", "uid": "b", "controller": True}
CONTROLLED = {"ownerReferences": [CONTROLLER]}


def container(name="main", request=None, limit=None, sidecar=False, mounts=()):
    sides = {side: {STORAGE: size} for side, size in (("requests", request), ("limits", limit)) if size is not None}
    mounted = [{"name": volume, "mountPath": f"/{volume}"} for volume in mounts]
    always = {"restartPolicy": "Always"} if sidecar else {}
    return {"name": name, "image": "none", "resources": sides, "volumeMounts": mounted} | always


def spec(*containers, init=(), sizes=(), **more):
    """A size is a sizeLimit, or a whole emptyDir. Their names are v0, v1 and so on."""
    empty = [size if isinstance(size, dict) else {"sizeLimit": size} for size in sizes]
    volumes = [{"name": f"v{number}", "emptyDir": each} for number, each in enumerate(empty)]
    return {"containers": list(containers or [container()]), "initContainers": list(init), "volumes": volumes} | more


def pod(name, pod_spec=None, phase="Running", **metadata):
    identity = {"namespace": "team", "name": name, "uid": name, "creationTimestamp": format_time(0)}
    return POD.new(identity | CONTROLLED | metadata, spec=pod_spec or spec(), status={"phase": phase})


def node(name="n", capacity="1000Mi", allocatable="900Mi", labels=None, **status):
    sizes = {key: {STORAGE: size} for key, size in (("capacity", capacity), ("allocatable", allocatable)) if size}
    metadata = {"name": name, "uid": name, "resourceVersion": "1", "labels": labels or {}}
    return NODE.new(metadata, status=sizes | status)


def pod_stats(uid, volume=0, **layers):
    containers = [
        {"name": name, "rootfs": {"usedBytes": size * MI}, "logs": {"usedBytes": 0}} for name, size in layers.items()
    ]
    return {
        "podRef": {"uid": uid},
        "containers": containers,
        "volume": [{"name": "v0", "usedBytes": volume * MI}],
        STORAGE: {"usedBytes": (volume + sum(layers.values())) * MI},
    }


def summary(pods=(), available=500, image_disk=None, name="n", at=SAMPLED):
    """`image_disk` is a capacity and what is available of it."""

    def disk(capacity, free):
        return {"time": format_time(at), "capacityBytes": capacity * MI, "availableBytes": free * MI}

    runtime = {"imageFs": disk(*image_disk or (1000, available))}
    return {"node": {"nodeName": name, "fs": disk(1000, available), "runtime": runtime}, "pods": list(pods)}


def policy(name="p", **fields):
    return Policy.of({"metadata": {"name": name}, "spec": fields})


def accounted(on, under, pods, stats, problem=""):
    return account(NodeView(on), under, map(PodView, pods), Summary.of(stats), problem)


def usage(*pods, under=None, on=None, **figures):
    """Each of `pods` is a pod, and what it has in its volume."""
    stats = [pod_stats(each["metadata"]["uid"], used) for each, used in pods if used is not None]
    return accounted(on or node(), under or policy(), [each for each, _ in pods], summary(stats, **figures))


def with_status(metadata, *states, **status):
    obj = {"metadata": {"name": "app", "uid": "u", "generation": 1} | metadata}
    return obj | {"status": {"observedGeneration": 1, "conditions": conditions.merged(obj, states, 0)} | status}


def spoilt(whole):
    """Copies of a JSON value, each with one part replaced by something odd."""
    keys = list(whole) if isinstance(whole, dict) else range(len(whole)) if isinstance(whole, list) else ()
    for key in keys:
        for odd in (None, "x", -1, [], {}, [1], 2**70, *spoilt(whole[key])):
            (changed := whole.copy())[key] = odd
            yield changed
