"""Samples from a real kubelet, in a cluster that has no metrics API."""

from ebbtide.install import installer
from ebbtide.recommender.amounts import from_quantities
from ebbtide.resources.sizing.workloads import DEPLOYMENT
from tests.controllers.sizing.fleet import Fleet, deployment_spec, vpa_definitions


def test_what_a_pod_uses_reaches_its_recommendation(real, node):
    installer.apply(real.kube, vpa_definitions())
    fleet = Fleet(real, node.account_of("ebbtide-sizing"))
    fleet.restart(pod_recommendation_min_memory_mb=1)
    real.plain_pod("app", "head -c 40000000 /dev/zero > /dev/shm/held; sleep inf", {"labels": {"app": "app"}})
    real.create(DEPLOYMENT, "app", spec=deployment_spec("app", ["main"]))
    fleet.vpa("app")

    def measured():
        fleet.run_pass()
        target = from_quantities(fleet.recommended().get("main"))
        return target.get("memory", 0) > 40e6 and "cpu" in target and target

    assert real.until(measured)["memory"] < 80e6
