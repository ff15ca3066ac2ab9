"""A new release of the functions, which wants other pods."""

from ebbtide.api.kinds import STACK
from ebbtide.hosts.loops import running
from ebbtide.local.node import LocalNode
from tests.support.commands import serving
from tests.support.world import PROBE


def test_a_pod_with_the_only_copy_of_the_state_goes_on_working_and_is_replaced_once_it_may_be(bare, keep):
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    bare.commit = bare.repository.commit({"main.tf": PROBE, "backend.tf": 'terraform {\n  backend "local" {}\n}\n'})
    bare.stack()
    with serving(bare.site.account, bare.folder, "--sweep-interval=2"):
        first, pod = bare.ended()["outputs"]["id"], bare.pod()["metadata"]["uid"]

    keep(serving(bare.site.account, bare.folder, "--sweep-interval=2", "--workspace-image=next"))
    bare.ask_for_run("again")
    assert (bare.ended()["outputs"]["id"], bare.pod()["metadata"]["uid"]) == (first, pod)

    bare.patch(STACK, spec={"commit": bare.repository.commit({"backend.tf": None})})
    assert bare.ended()["outputs"]["id"] == first
    bare.until(lambda: (found := bare.pod()) and found["spec"]["containers"][0]["image"] == "next")
