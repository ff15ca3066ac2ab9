"""Two VPAs have three samples each. A pass has stored a fourth for the first, and an edit awaits its pass."""

import time

from ebbtide.install import installer
from ebbtide.kube.kinds import POD
from ebbtide.resources.kinds import CHECKPOINT, POD_METRICS, VPA
from ebbtide.runtime.hints import Resync, Wake
from tests.controllers.sizing.fleet import DEFINITIONS, DEPLOYMENT, Fleet

SLOWLY = {"update_worker_count": 1, "checkpoints_timeout": 1e-9}


def play(stage):
    installer.apply(stage.kube, DEFINITIONS)
    fleet = Fleet(stage, stage.site.cluster.kubeconfig)
    for name in "ab":
        fleet.add(name)
    for minute, (cpu, memory) in enumerate([("200m", "1Gi"), ("500m", "100Mi"), ("300m", "200Mi"), ("250m", "300Mi")]):
        for name in "ab":
            fleet.use(minute, cpu, memory, pod=name)
        time.sleep(1)
        stage.dispatch(Resync().event(), recommender_interval=1)
        stage.step(**SLOWLY if minute == 3 else {})
    stage.kube.patch(VPA.ref(stage.namespace, "a"), {"spec": {"updatePolicy": {"updateMode": "Off"}}})
    stage.dispatch(Wake("sizing", stage.namespace, "a").event())
    stage.freeze(VPA, CHECKPOINT, DEPLOYMENT, POD, POD_METRICS)
