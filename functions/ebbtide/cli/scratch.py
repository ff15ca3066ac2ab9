"""The local storage of the cluster's nodes, with the user's own credentials."""

from collections.abc import Iterator

import click

from ebbtide.cli import options
from ebbtide.cli.output import columns, plain, warn
from ebbtide.cli.output import report as show
from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch import ScratchSettings
from ebbtide.controllers.scratch.report import gather, known_sum
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.runtime.controller import Context

_KUBELET = ("kubelet_access", "kubelet_ca", "kubelet_insecure_tls", "kubelet_timeout")
_BAR = 10


@click.group()
def scratch() -> None:
    """Account for the nodes' local storage."""


@scratch.command()
@click.option("-l", "--selector", default="", help="Only the nodes with these labels, as for kubectl.")
@click.option("--top", type=click.IntRange(0), default=10, show_default=True, help="How many of the heaviest pods.")
@options.output
@options.with_settings(*options.CLUSTER, *_KUBELET, kubelet_access="proxy", of=ScratchSettings)
def report(settings: ScratchSettings, selector: str, top: int, output: str) -> None:
    """Show each node's storage, and which pod would go next. It changes nothing."""
    try:
        found = gather(Context(kubeconfig.connect(settings), settings), selector, top)
    except ApiError as error:
        if error.code == 400 and selector:
            raise BadInput(f"--selector: {error}") from None
        raise
    show(output, found, lambda: table(found))
    for warning in found["warnings"]:
        warn(warning)


def table(found: Obj) -> str:
    if not (nodes := found["nodes"]):
        return "No nodes found."
    whole = known_sum(node["allocatable"] for node in nodes)
    remarks = [f"{node['name']}: {remark}." for node in nodes for remark in _remarks(node)]
    remarks += [f"{each['pod']}: {each['message']}." for each in found["overLimit"]]
    tables: list[list[tuple[object, ...]]] = [
        [
            ("NODE", "ALLOCATABLE", "CLAIMED", "USED", "STATE", "NEXT TO GO"),
            *(
                (node["name"], _size(node["allocatable"]), *_bars(node, node["allocatable"]), _state(node), _next(node))
                for node in nodes
            ),
        ],
        [
            ("NAMESPACE", "PODS", "CLAIMED", "USED"),
            *((each["name"], each["pods"], *_bars(each, whole)) for each in found["namespaces"]),
        ],
        [
            ("HEAVIEST PODS", "NODE", "CLAIMED", "USED", "NOTE"),
            *(
                (_name(pod), pod["node"], _size(pod["claimed"]), _used(pod), _pod_state(pod))
                for pod in found["heaviestPods"]
            ),
        ],
    ]
    parts = [*(columns(rows) for rows in tables if rows[1:]), "\n".join(map(_one_line, remarks))]
    return "\n\n".join(filter(None, parts))


def _one_line(text: str) -> str:
    return " ".join(plain(text).split())


def _bars(row: Obj, whole: int | None) -> tuple[str, str]:
    partial = "at least " if row["podsWithoutStats"] else ""
    return _bar(row["claimed"], whole), _bar(row["used"], whole, partial)


def _bar(amount: int | None, whole: int | None, qualifier: str = "") -> str:
    if amount is None:
        return _size(amount)
    if not whole:
        return qualifier + _size(amount)
    filled = min(_BAR, round(_BAR * amount / whole))
    return f"{'█' * filled}{'░' * (_BAR - filled)} {qualifier}{_size(amount)} ({amount / whole:.0%})"


def _size(amount: int | None) -> str:
    return "unknown" if amount is None else format_bytes(amount)


def _used(pod: Obj) -> str:
    return _size(pod["used"]) + (f" + {_size(layers)} on the image disk" if (layers := pod["usedOnImageDisk"]) else "")


def _name(pod: Obj) -> str:
    return f"{pod['namespace']}/{pod['name']}"


def _state(node: Obj) -> str:
    states = {
        "Pressure": node["pressure"],
        "Overcommitted": node["overcommitted"],
        "Unknown": None in (node["allocatable"], node["used"], node["available"]),
    }
    return ",".join(state for state, holds in states.items() if holds) or "OK"


def _next(node: Obj) -> str | None:
    return _name(pod) + (" (idle workspace)" if pod["idleWorkspace"] else "") if (pod := node["next"]) else None


def _pod_state(pod: Obj) -> str | None:
    return f"stays: {pod['stays']}" if pod["stays"] else "idle workspace" if pod["idleWorkspace"] else None


def _remarks(node: Obj) -> Iterator[str]:
    yield from node["pressure"]
    if node["obstacle"]:
        yield f"no pod would go, as {node['obstacle']}"
    if node["overcommitted"]:
        yield f"pods claim {_size(node['claimed'] - node['allocatable'])} more than is allocatable"
    if disk := node["imageDisk"]:
        free = f"{_size(disk['available'])} free of {_size(disk['capacity'])}"
        yield f"writable layers ({_size(disk['used'])}) count against a separate image disk, which has {free}"
    if node["allocatable"] is None:
        yield "it reports no capacity"
    if node["problem"]:
        yield node["problem"]
