"""A recommender for VerticalPodAutoscalers that keeps nothing in its process."""

from ebbtide.controllers.sizing import job, schedule
from ebbtide.controllers.sizing.report import (
    VpaUsage,
    export_checkpoints,
    find_vpas,
    find_workloads,
    read_history,
    read_usage,
)
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.status import recommendation
from ebbtide.kube.kinds import EVENT, NODE, POD
from ebbtide.kube.rbac import MANAGE, allow
from ebbtide.resources.kinds import CHECKPOINT, POD_METRICS, VPA, VPA_CHECKPOINT
from ebbtide.resources.sizing.view import VpaView
from ebbtide.resources.sizing.workloads import WORKLOADS
from ebbtide.runtime.controller import BatchJob, Controller, Reconciler, Watch

__all__ = [
    "CONTROLLER",
    "SizingSettings",
    "VpaUsage",
    "export_checkpoints",
    "find_vpas",
    "find_workloads",
    "read_history",
    "read_usage",
    "recommendation",
]

CONTROLLER = Controller(
    "sizing",
    SizingSettings,
    rights=[
        allow(VPA, "get", "list"),
        allow(VPA, "update", part="status"),
        allow(CHECKPOINT, "list", *MANAGE),
        *(allow(kind, "list") for kind in (VPA_CHECKPOINT, POD, POD_METRICS, EVENT)),
        *(allow(kind, "get", "list") for kind in WORKLOADS),
        {"apiGroups": ["*"], "resources": ["*/scale"], "verbs": ["get"]},
        allow(NODE, "get"),
        allow(NODE, "get", part="stats"),
    ],
    reconcilers=[Reconciler(schedule.NAME, VPA, schedule.reconcile, [Watch(VPA, VpaView, lambda vpa: vpa.generation)])],
    jobs=[
        BatchJob(
            schedule.NAME,
            job.step,
            lambda settings: settings.checkpoints_timeout,
            namespaced=True,
            due=schedule.due_passes,
        )
    ],
    takes_samples=True,
)
