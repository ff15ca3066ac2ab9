"""The demo's story. Every line that it prints is read back from the cluster."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ebbtide.common.documents import read_file
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.stack.report import Summary, summary
from ebbtide.dev import simulated
from ebbtide.dev.emulator import Emulator
from ebbtide.dev.simulated import SimulatedNode, Use
from ebbtide.hosts.sinks import http_sink
from ebbtide.install import installer
from ebbtide.kube import conditions
from ebbtide.kube.discovery import find_kind
from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, CRD, POD
from ebbtide.kube.objects import Obj, dig
from ebbtide.pods import specs
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, SCRATCH_POLICY, SCRATCH_PRESSURE, STACK, VPA, WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context
from ebbtide.runtime.hints import Resume

_NAMESPACE = "default"
_PATIENCE_SECONDS = 180
_MIB, _GIB = 2**20, 2**30


@dataclass
class Demo:
    emulator: Emulator
    say: Callable[[str], None]
    tabulate: Callable[[list[Summary]], str]
    #: What `ebbtide recommend` prints for a VPA, and what `ebbtide scratch report` prints.
    tabulate_sizes: Callable[[Context[Any], Obj], str]
    tabulate_disks: Callable[[Context[Any]], str]

    def __post_init__(self) -> None:
        self._kube = self.emulator.context.kube
        self._told: dict[str, str] = {}

    def run(self) -> None:
        self._sync()
        self._sync_again()
        self._sweep()
        self.say("\nThis cluster has no kubelet, so a simulated node now reports made-up usage to the real functions.")
        (_, deployment), (_, vpa), (_, policy) = read_file(self.emulator.examples / "simulated/shop.yaml")
        with simulated.simulated_node(self._kube, self.emulator.cluster.ca_file) as node:
            self._deploy(node, deployment)
            self._recommend(node, vpa)
            self._guard_disk(node, policy)

    def _sync(self) -> None:
        self.say("\n1. Two Stacks run OpenTofu from a git repository. One keeps its workspace, and one does not.\n")
        for file in sorted((self.emulator.examples / "stacks").glob("*.yaml")):
            for _, stack in read_file(file):
                self._kube.create(STACK, _placed(stack))
        self._await_rest()
        self._show_result()

    def _sync_again(self) -> None:
        self.say("\n2. The reclaimed Stack runs again, in a new workspace. Its state has outlived the old one.\n")
        before = self._stack("reclaimed")["status"]["outputs"]
        request = {"metadata": {"annotations": {names.RECONCILE_REQUEST: "demo"}}}
        self._kube.patch(STACK.ref(_NAMESPACE, "reclaimed"), request)
        self._await_rest()
        status = self._stack("reclaimed")["status"]
        if status["outputs"] != before:
            raise EbbtideError(f"the outputs changed from {before} to {status['outputs']}")
        self.say(f"\n   {status['lastUpdate']['message']} The outputs are the same.")

    def _sweep(self) -> None:
        self.say("\n3. A CleanupPolicy sweeps ConfigMaps, 10 at a time, for those whose pod is gone.\n")
        labelled = {"namespace": _NAMESPACE, "labels": {"example": "pod-notes"}}
        for name in ("retained" + names.POD_SUFFIX, *(f"gone-{number}" for number in range(24))):
            self._kube.create(CONFIG_MAP, CONFIG_MAP.new(labelled | {"name": name}))
        kept = {"name": "gone-but-kept", "annotations": {names.KEEP: "true"}}
        self._kube.create(CONFIG_MAP, CONFIG_MAP.new(labelled | kept))
        (_, rights), (_, policy) = read_file(self.emulator.examples / "cleanup/pod-notes.yaml")
        self._kube.create(CLUSTER_ROLE, rights)
        ref = CLEANUP_POLICY.ref_to(self._kube.create(CLEANUP_POLICY, policy))
        self._await(lambda: dig(self._kube.get(ref), "status", "lastSweep"))
        if (ready := conditions.find(self._kube.get(ref), "Ready")) is None or not ready.status:
            raise EbbtideError(f"the sweep failed: {ready}")
        left = self._kube.items(CONFIG_MAP, _NAMESPACE, labels="example=pod-notes")
        self.say(f"   {ready.message}\n   Left: {', '.join(each['metadata']['name'] for each in left)}")

    def _deploy(self, node: SimulatedNode, deployment: Obj) -> None:
        self._kube.create(find_kind(self._kube, deployment["apiVersion"], deployment["kind"]), _placed(deployment))
        self._await(lambda: len(node.pods()) == deployment["spec"]["replicas"])
        node.start_pods()

    def _recommend(self, node: SimulatedNode, vpa: Obj) -> None:
        self.say("\n4. A day of usage is played back, and a VerticalPodAutoscaler gets its recommendation.\n")
        context, now = self.emulator.context, time.time()
        installer.apply(self._kube, [(CRD, each) for _, each in read_file(self.emulator.examples / "sizing/crds.yaml")])
        ref, send = VPA.ref_to(self._kube.create(VPA, _placed(vpa))), http_sink(self.emulator.url, context.settings)
        for hours_ago in range(23, -1, -1):
            load = math.sin(math.pi * hours_ago / 23) ** 2
            node.report(now - 3600 * hours_ago, [Use(round(40 + 260 * load), round(180 + 140 * load) * _MIB)] * 2)
            send(Resume("sizing", _NAMESPACE, "round", {"round": time.time()}).event())
        self._await(lambda: conditions.holds(self._kube.get(ref), "RecommendationProvided"))
        self.say(self.tabulate_sizes(context, self._kube.request("GET", ref.path)))

    def _guard_disk(self, node: SimulatedNode, policy: Obj) -> None:
        self.say("\n5. Its pods fill their emptyDirs. A ScratchPolicy in the default mode only says which would go.\n")
        node.report(time.time(), [Use(40, 180 * _MIB, disk * _GIB) for disk in (5, 4)])
        self._kube.create(SCRATCH_POLICY, policy)
        record = SCRATCH_PRESSURE.ref("", simulated.NAME)
        self._await(lambda: dig(self._kube.get(record), "status", "message"))
        self.say(self.tabulate_disks(self.emulator.context))
        self.say("\n   {reason}: {message}".format(**self._kube.request("GET", record.path)["status"]))

    def _await_rest(self) -> None:
        self._await(lambda: all(list(map(self._is_at_rest, self._kube.items(STACK, _NAMESPACE)))))

    def _await(self, is_done: Callable[[], object]) -> None:
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while not is_done():
            self.emulator.cluster.check()
            if time.monotonic() > give_up_at:
                raise EbbtideError(f"the cluster did not settle within {_PATIENCE_SECONDS} s")
            time.sleep(0.1)

    def _is_at_rest(self, stack: Obj) -> bool:
        """Tells of each change on the way."""
        row, last = summary(StackView(stack)), dig(stack, "status", "lastUpdate") or {}
        if row.state == "Stalled" or last.get("state") == "failed":
            raise EbbtideError(f"the Stack {row.name} failed: {row.message}")
        asked = dig(stack, "metadata", "annotations", names.RECONCILE_REQUEST)
        synced = conditions.holds(stack, "Ready") and last.get("reconcileRequest") == asked
        at_rest = synced and row.workspace in ("Retained", "Reclaimed")
        news = (
            row.message.split(". ")[0].rstrip(".")
            + "."
            + (f" Workspace {str(row.workspace).lower()}." if at_rest else "")
        )
        if row.state != "Pending" and (at_rest or row.state != "Ready") and self._told.get(row.name) != news:
            self._told[row.name] = news
            self.say(f"   {row.name:<10} {news}")
        return at_rest

    def _show_result(self) -> None:
        stacks = list(self._kube.items(STACK, _NAMESPACE))
        self.say(f"\n{self.tabulate([summary(StackView(stack)) for stack in stacks])}\n")
        for stack in stacks:
            self.say(f"   Outputs of {stack['metadata']['name']}: {json.dumps(stack['status']['outputs'])}")
        for workspace in self._kube.items(WORKSPACE, _NAMESPACE):
            pod = self._kube.get(POD.ref(_NAMESPACE, workspace["metadata"]["name"] + names.POD_SUFFIX))
            resources = json.dumps(specs.main_container(dig(pod, "spec")).get("resources"))
            self.say(f"   Workspace left: {workspace['metadata']['name']}, whose pod has {resources}")

    def _stack(self, name: str) -> Obj:
        return self._kube.request("GET", STACK.ref(_NAMESPACE, name).path)


def _placed(obj: Obj) -> Obj:
    return obj | {"metadata": obj["metadata"] | {"namespace": _NAMESPACE}}
