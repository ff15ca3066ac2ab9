"""The steps that show sizing and scratch, which need a node that reports usage."""

import math
import time

from ebbtide.dev import simulated
from ebbtide.dev.demo.steps import NAMESPACE, Demo, in_namespace
from ebbtide.dev.simulated import SimulatedNode, Use
from ebbtide.hosts.sinks import http_sink
from ebbtide.install import installer
from ebbtide.kube.discovery import find_kind
from ebbtide.kube.kinds import CRD
from ebbtide.kube.objects import Obj
from ebbtide.resources.kinds import SCRATCH_POLICY, VPA
from ebbtide.resources.scratch.schema import PressureStatus
from ebbtide.resources.scratch.view import ScratchPressureView
from ebbtide.resources.sizing.view import VpaView
from ebbtide.runtime.hints import Resume

_MIB, _GIB = 2**20, 2**30


def on_simulated_node(demo: Demo) -> None:
    demo.say("\nThis cluster has no kubelet, so a simulated node now reports made-up usage to the real functions.")
    deployment, vpa, policy = demo.examples("simulated/shop.yaml")
    with simulated.simulated_node(demo.kube, demo.emulator.cluster.ca_file) as node:
        _deploy(demo, node, deployment)
        _recommend(demo, node, vpa)
        _fill_disk(demo, node, policy)


def _deploy(demo: Demo, node: SimulatedNode, deployment: Obj) -> None:
    demo.kube.create(find_kind(demo.kube, deployment["apiVersion"], deployment["kind"]), in_namespace(deployment))
    demo.wait_for(lambda: len(node.pods()) == deployment["spec"]["replicas"])
    node.start_pods()


def _recommend(demo: Demo, node: SimulatedNode, example: Obj) -> None:
    demo.heading("A day of usage is played back, and a VerticalPodAutoscaler gets its recommendation.")
    installer.apply(demo.kube, [(CRD, each) for each in demo.examples("sizing/crds.yaml")])
    name = VpaView(demo.kube.create(VPA, in_namespace(example))).name
    _play_back_day(demo, node)

    def recommended() -> VpaView | None:
        vpa = demo.kube.read(VpaView, NAMESPACE, name)
        return vpa if vpa and vpa.holds("RecommendationProvided") else None

    demo.say(demo.tabulate_sizes(demo.emulator.context, demo.wait_for(recommended)))


def _play_back_day(demo: Demo, node: SimulatedNode) -> None:
    """One pass of `sizing` for each hour."""
    send, now = http_sink(demo.emulator.url, demo.emulator.context.settings), time.time()
    for hours_ago in range(23, -1, -1):
        load = math.sin(math.pi * hours_ago / 23) ** 2
        node.report(now - 3600 * hours_ago, [Use(round(40 + 260 * load), round(180 + 140 * load) * _MIB)] * 2)
        send(Resume("sizing", NAMESPACE, "round", {"round": time.time()}).event())


def _fill_disk(demo: Demo, node: SimulatedNode, policy: Obj) -> None:
    demo.heading("Its pods fill their emptyDirs. A ScratchPolicy in the default mode only says which would go.")
    node.report(time.time(), [Use(40, 180 * _MIB, disk * _GIB) for disk in (5, 4)])
    demo.kube.create(SCRATCH_POLICY, policy)

    def decided() -> PressureStatus | None:
        record = demo.kube.read(ScratchPressureView, "", simulated.NAME)
        return status if record and (status := record.status_under(None)).message else None

    status = demo.wait_for(decided)
    demo.say(demo.tabulate_disks(demo.emulator.context))
    demo.say(f"\n   {status.reason}: {status.message}")
