"""The `sizing` function: a recommender for VerticalPodAutoscalers that keeps nothing in its process."""

from ebbtide.api.kinds import Ref
from ebbtide.api.objects import is_observed
from ebbtide.api.sizing import VPA
from ebbtide.concerns.sizing import rounds, survey
from ebbtide.concerns.sizing.observe import find
from ebbtide.runtime.function import Context, Function, Watch
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan


def reconcile(context: Context, ref: Ref) -> Plan:
    """A new or edited VPA need not wait for the next round."""
    vpa = find(context.kube, ref)
    if vpa is None or is_observed(vpa) or not survey.is_ours(vpa, context.settings):
        return Plan()
    return Plan(wakes=[Resume(survey.NAME, ref.namespace, ref.name, {"generation": vpa["metadata"]["generation"]})])


_VPAS = Watch(VPA, lambda vpa: vpa["metadata"]["generation"])
FUNCTIONS = (Function(survey.NAME, VPA, reconcile, [_VPAS], rounds.resume, survey=survey.survey),)
