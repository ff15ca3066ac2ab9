"""The Helm chart, as the real Helm renders it and the real API server takes it. tests/shipped runs it in pods."""

import tomllib

import pytest
import yaml

from ebbtide.install import crds
from ebbtide.install.common import HOME
from tests.install.pods import ROOT, apply, container
from tests.support.helm import CHART, helm, rendered


def variables(deployment):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in container(deployment)["env"]}


def test_the_defaults_are_accepted_and_safe(site):
    objects = rendered()
    apply(site, objects.values(), "--dry-run=server")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["version"] == version
    for name in ("ebbtide", "ebbtide-webhook"):
        main = container(objects["Deployment", name])
        assert (main["image"], "memory" in main["resources"]["limits"]) == (f"ebbtide:{version}", True)
        assert {("NetworkPolicy", name), ("PodDisruptionBudget", name)} <= objects.keys()
    kept = {kind: 0 for kind, _ in objects}
    for (kind, _), each in objects.items():
        kept[kind] += each["metadata"].get("annotations", {}).get("helm.sh/resource-policy") == "keep"
    assert (kept["CustomResourceDefinition"], kept["Secret"]) == (len(crds.KINDS), 1)


def test_a_choice_of_functions_brings_their_rights_and_no_others():
    settings = {"cleanup-pages": 1000000, "log-level": "debug"}
    objects = rendered(functions=["cleanup"], crds={"pulumi": False}, settings=settings, networkPolicy={"from": []})
    assert {name for kind, name in objects if kind == "ClusterRoleBinding"} == {"ebbtide-cleanup", "ebbtide-policies"}
    assert not [name for _, name in objects if "webhook" in name or name.endswith("pulumi.com")]
    wanted = {"EBBTIDE_CONCERNS": "cleanup", "EBBTIDE_CLEANUP_PAGES": "1000000", "EBBTIDE_LOG_LEVEL": "debug"}
    assert variables(objects["Deployment", "ebbtide"]).items() >= wanted.items()
    assert objects["NetworkPolicy", "ebbtide"]["spec"]["ingress"] == []


def test_one_namespace_needs_nothing_cluster_wide():
    objects = rendered(watchNamespace="team", crds={"install": False}, queue={"secretName": "db"})
    assert {each["metadata"]["namespace"] for each in objects.values()} == {HOME, "team"}
    found = variables(objects["Deployment", "ebbtide"])
    assert (found["EBBTIDE_CONCERNS"], found["EBBTIDE_QUEUE"]["secretKeyRef"]["name"]) == (
        "stack,workspace,sizing",
        "db",
    )


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"functions": ["stacks"]}, "functions"),
        ({"functions": ["stack"]}, "stack needs workspace"),
        ({"functions": ["cleanup"], "watchNamespace": "team"}, "none of them can run"),
        ({"settings": {"max-run": 1}}, "max-run"),
    ],
)
def test_a_slip_in_the_values_is_refused(values, named):
    assert named in helm("template", CHART, "--kube-version=1.34.0", values=values, code=1)
