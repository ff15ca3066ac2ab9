"""A workspace's requests follow what its runs use."""

from ebbtide.common.quantities import format_requests, parse_quantity
from ebbtide.kube.objects import dig
from ebbtide.pods import specs
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView

MIB = 2**20
IDLE = {"cpu": "100m", "memory": "64Mi"}
HOLD = "touch /share/holding; while test -e /share/holding; do sleep 0.1; done"
NOTES = {names.SIZING: "auto", names.SIZING_MAX: "cpu=200m,memory=700Mi"}


def granted(world):
    """What the kubelet has given the container."""
    return dig(next(iter(dig(world.pod(), "status", "containerStatuses") or ()), None), "resources", "requests")


def held_run(world, script):
    """The requests during a run of the script."""
    world.patch(STACK, spec={"config": {"script": f"{script}; {HOLD}"}})
    world.until(lambda: granted(world) and world.inside("ls /share/holding", check=False).strip() == "/share/holding")
    # A run starts once the kubelet has accepted the size, which its status shows a moment later.
    during = specs.main_container(world.pod()["spec"])["resources"]["requests"]
    world.until(lambda: granted(world) == during)
    world.inside("rm /share/holding")
    world.ended()
    return during


def test_requests_rise_for_a_run_fall_after_it_and_rise_further_after_a_kill(real):
    hungry = "dd if=/dev/zero bs=250M count=1 | sleep 2"
    real.script_stack(hungry, annotations=NOTES, workspace={"resources": {"limits": {"memory": "800Mi"}}})
    real.ended()
    first_pod, recommended = real.pod()["metadata"]["uid"], real.condition("Sized").message
    assert granted(real) == IDLE

    during = held_run(real, "true")
    assert 250 * 1.15 < parse_quantity(during["memory"]) / MIB < 600
    assert format_requests(during) in recommended
    real.until(lambda: granted(real) == IDLE)

    retried = held_run(
        real, "test -e /share/died || { touch /share/died; exec dd if=/dev/zero of=/dev/null bs=1G count=1; }"
    )
    assert runs.OUT_OF_MEMORY in [UpdateView(update).outcome for update in real.finished()]
    assert retried["memory"] == "700Mi"
    assert real.pod()["metadata"]["uid"] == first_pod

    real.delete(WORKSPACE)
    real.until(lambda: not real.pod())
    assert held_run(real, "true")["memory"] == "700Mi"
    made_with = specs.main_container(real.pod()["spec"])["resources"]
    assert made_with["limits"] == {"memory": "800Mi"}
    real.until(lambda: granted(real) == IDLE)
