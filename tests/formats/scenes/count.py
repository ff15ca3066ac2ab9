"""A pass that may delete one object has counted two of four ConfigMaps."""

from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime.hints import Wake


def play(stage):
    for name in "abcd":
        stage.create(CONFIG_MAP, name, {"labels": {"litter": ""}})
    target = {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": [stage.namespace], "labelSelector": "litter"}
    spec = {"target": target, "when": {"expression": "metadata.name"}, "pageSize": 2, "maxDeletes": 1}
    stage.create(CLEANUP_POLICY, stage.namespace, spec=spec)
    stage.dispatch(Wake("cleanup", "", stage.namespace).event())
    stage.step(cleanup_pages=1)
    stage.freeze(CLEANUP_POLICY, CONFIG_MAP)
