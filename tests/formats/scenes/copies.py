"""A pass has deleted a Secret and a ConfigMap that it owned. Another copy is past its time."""

import time

from ebbtide.install.common import HOME
from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, DELETION
from ebbtide.runtime.hints import Resync, Wake
from tests.support.commands import ebbtide


def play(stage):
    owner = stage.create(SECRET, "owner", {"labels": {"litter": ""}}, stringData={"word": "tide"})
    stage.create(CONFIG_MAP, "owned", {"ownerReferences": [SECRET.owner_reference(owner, controller=False)]})
    target = {"apiVersion": "v1", "kind": "Secret", "namespaces": [stage.namespace], "labelSelector": "litter"}
    spec = {"target": target, "when": {"unreferenced": True}, "copies": {"keepFor": "30000d"}}
    stage.create(CLEANUP_POLICY, stage.namespace, spec=spec)
    stage.dispatch(Wake("cleanup", "", stage.namespace).event())
    stage.step()
    stage.step()
    stage.create(SECRET, "brief", {"labels": {"litter": ""}})
    ebbtide("gc", "run", stage.namespace, "--keep-for=1s", f"--kubeconfig={stage.site.cluster.kubeconfig}")
    time.sleep(3)
    stage.dispatch(Resync().event())
    stage.create(SECRET, names.COPIES_KEY, data=stage.kube.get(SECRET.ref(HOME, names.COPIES_KEY))["data"])
    stage.freeze(CLEANUP_POLICY, DELETION, SECRET)
