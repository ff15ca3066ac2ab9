"""The step that shows a CleanupPolicy."""

from ebbtide.common.errors import EbbtideError
from ebbtide.dev.demo.steps import NAMESPACE, Demo
from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP
from ebbtide.resources import names
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.resources.kinds import CLEANUP_POLICY


def delete_orphans(demo: Demo) -> None:
    demo.heading("A CleanupPolicy looks through ConfigMaps, 10 at a time, for those whose pod is gone.")
    _make_config_maps(demo)
    rights, example = demo.examples("cleanup/pod-notes.yaml")
    demo.kube.create(CLUSTER_ROLE, rights)
    name = CleanupPolicyView(demo.kube.create(CLEANUP_POLICY, example)).name

    def after_pass() -> CleanupPolicyView | None:
        policy = demo.kube.read(CleanupPolicyView, "", name)
        return policy if policy and policy.last_pass else None

    if (ready := demo.wait_for(after_pass).condition("Ready")) is None or not ready.status:
        raise EbbtideError(f"the pass failed: {ready}")
    left = map(CONFIG_MAP.ref_to, demo.kube.items(CONFIG_MAP, NAMESPACE, labels="example=pod-notes"))
    demo.say(f"   {ready.message}\n   Left: {', '.join(each.name for each in left)}")


def _make_config_maps(demo: Demo) -> None:
    """Each is named after a pod, and only the first of those exists."""
    labelled = {"namespace": NAMESPACE, "labels": {"example": "pod-notes"}}
    for name in ("retained" + names.POD_SUFFIX, *(f"gone-{number}" for number in range(24))):
        demo.kube.create(CONFIG_MAP, CONFIG_MAP.new(labelled | {"name": name}))
    kept = {"name": "gone-but-kept", "annotations": {names.KEEP: "true"}}
    demo.kube.create(CONFIG_MAP, CONFIG_MAP.new(labelled | kept))
