"""A policy has had one pass. Its next pass has deleted two of five ConfigMaps, and may delete two more."""

from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime.hints import Wake


def play(stage):
    target = {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": [stage.namespace], "labelSelector": "litter"}
    spec = {"target": target, "when": {"orphanOf": {"apiVersion": "v1", "kind": "Pod"}}, "pageSize": 2}
    stage.create(CLEANUP_POLICY, stage.namespace, spec=spec)
    wake = Wake("cleanup", "", stage.namespace).event()
    stage.dispatch(wake)
    stage.step()
    for name in "abcde":
        stage.create(CONFIG_MAP, name, {"labels": {"litter": ""}})
    stage.kube.patch(CLEANUP_POLICY.ref("", stage.namespace), {"spec": {"maxDeletes": 4}})
    stage.dispatch(wake)
    stage.step(cleanup_pages=1)
    stage.freeze(CLEANUP_POLICY, CONFIG_MAP)
