"""The `sizing` function: a recommender for VerticalPodAutoscalers that keeps nothing in its process."""

from ebbtide.controllers.sizing import rounds, survey
from ebbtide.controllers.sizing.observe import find
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.kinds import (
    EVENT,
    NODE,
    POD,
)
from ebbtide.kube.objects import is_observed
from ebbtide.kube.rbac import MANAGE, allow
from ebbtide.kube.view import View
from ebbtide.resources.kinds import (
    CHECKPOINT,
    POD_METRICS,
    VPA,
    VPA_CHECKPOINT,
)
from ebbtide.resources.sizing.schema import CONTROLLERS
from ebbtide.runtime.controller import BatchJob, Context, Controller, Key, Reconciler, Watch
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[SizingSettings], key: Key) -> Plan:
    """A new or edited VPA need not wait for the next round."""
    ref = VPA.ref(*key)
    vpa = find(context.kube, ref)
    if vpa is None or is_observed(vpa) or not survey.is_ours(vpa, context.settings):
        return Plan()
    return Plan(markers=[Resume(survey.NAME, ref.namespace, ref.name, {"generation": vpa["metadata"]["generation"]})])


CONTROLLER = Controller(
    "sizing",
    SizingSettings,
    rights=[
        allow(VPA, "get", "list"),
        allow(VPA, "update", part="status"),
        allow(CHECKPOINT, "list", *MANAGE),
        *(allow(kind, "list") for kind in (VPA_CHECKPOINT, POD, POD_METRICS, EVENT)),
        *(allow(kind, "get", "list") for kind in CONTROLLERS),
        {"apiGroups": ["*"], "resources": ["*/scale"], "verbs": ["get"]},
        allow(NODE, "get"),
        allow(NODE, "get", part="stats"),
    ],
    reconcilers=[Reconciler(survey.NAME, VPA, reconcile, [Watch(VPA, View, lambda vpa: vpa.generation)])],
    jobs=[
        BatchJob(
            survey.NAME,
            rounds.resume,
            lambda settings: settings.checkpoints_timeout,
            namespaced=True,
            due=survey.survey,
        )
    ],
)
