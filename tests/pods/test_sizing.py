"""Samples from a real kubelet, in a cluster that has no metrics API."""

from ebbtide.api.histograms.amounts import from_quantities
from ebbtide.api.kinds import POD
from ebbtide.api.objects import dig
from ebbtide.runtime import installer
from tests.sizing.fleet import DEPLOYMENT, Fleet, deployment_spec, vpa_definitions

MI = 2**20


def test_usage_and_a_kill_for_memory_reach_the_recommendation(real, node):
    installer.apply(real.kube, vpa_definitions())
    fleet = Fleet(real, node.account_of("ebbtide-sizing"))
    fleet.restart(pod_recommendation_min_memory_mb=1)
    limited = {"requests": {"memory": "32Mi"}, "limits": {"memory": "32Mi"}}
    real.plain_pod("holds", "head -c 40000000 /dev/zero > /dev/shm/held; sleep inf", {"labels": {"app": "holds"}})
    real.plain_pod(
        "dies",
        "sleep 1; exec tail /dev/zero",
        {"labels": {"app": "dies"}},
        {"restartPolicy": "Never"},
        resources=limited,
    )
    for name in ("holds", "dies"):
        real.create(DEPLOYMENT, name, spec=deployment_spec(name, ["main"]))
        fleet.vpa(name)

    def target(name):
        fleet.round()
        return from_quantities(fleet.recommended(name).get("main"))

    real.until(lambda: target("holds").get("memory", 0) > 40e6 and "cpu" in target("holds"))
    assert target("holds")["memory"] < 80e6
    real.until(lambda: dig(real.get(POD, "dies"), "status", "phase") == "Failed")
    assert 132 * MI < target("dies")["memory"] < 170 * MI
