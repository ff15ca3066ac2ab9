"""A pass has seen the first of two nodes. That one is under pressure, and a pod has been evicted from it."""

from unittest.mock import patch

from ebbtide.controllers.scratch import job
from ebbtide.kube.kinds import POD
from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE
from ebbtide.runtime.hints import Wake
from tests.support.kubelets import Kubelet


def play(stage):
    pool, trust = {"pool": stage.namespace}, {"kubelet_ca": str(stage.site.cluster.ca_file)}
    full, _ = (stage.keep(Kubelet(stage, f"{stage.namespace}-{suffix}", pool)) for suffix in "ab")
    for name, used in (("large", 400), ("medium", 350), ("small", 200)):
        full.run(name, used)
    spec = {"nodeSelector": {"matchLabels": pool}, "minimumReclaim": "400Mi"}
    stage.create(SCRATCH_POLICY, stage.namespace, spec=spec)
    wake = Wake("scratch", "", stage.namespace).event()
    stage.dispatch(wake)
    for _ in ("round", "relief"):
        stage.step(**trust)
    stage.kube.patch(SCRATCH_POLICY.ref("", stage.namespace), {"spec": {"mode": "EvictPods"}})
    stage.dispatch(wake)
    with patch.object(job, "PAGE_SIZE", 1):
        stage.step(**trust)
    stage.step(**trust)
    stage.freeze(SCRATCH_POLICY, SCRATCH_PRESSURE, POD)
