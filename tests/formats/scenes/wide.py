"""kubectl has applied policies that select everything by leaving a field out, and one that has selectors."""

from ebbtide.resources.kinds import CLEANUP_POLICY, SCRATCH_POLICY
from ebbtide.runtime.hints import Wake
from tests.support.commands import kubectl


def play(stage):
    target, when = {"apiVersion": "v1", "kind": "ConfigMap"}, {"expression": "metadata.name == 'wide-litter'"}
    policies = [
        (CLEANUP_POLICY, "wide", {"target": target, "when": when}),
        (CLEANUP_POLICY, "janitor", {"janitor": {}, "dryRun": True}),
        (CLEANUP_POLICY, "narrow", {"target": target | {"namespaces": ["a"], "labelSelector": "a"}, "when": when}),
        (CLEANUP_POLICY, "emptied", {"target": target | {"namespaces": None}, "when": when}),
        (SCRATCH_POLICY, "wide", {"threshold": "15%"}),
    ]
    for kind, name, spec in policies:
        assert not kubectl(stage.site, "apply", "-f-", manifest=kind.new({"name": name}, spec=spec))
    stage.dispatch(Wake("cleanup", "", "wide").event())
    stage.step()
    stage.freeze(CLEANUP_POLICY, SCRATCH_POLICY)
