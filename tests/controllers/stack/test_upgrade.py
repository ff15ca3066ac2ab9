"""A new release of the functions, which wants other pods."""

import pytest

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from tests.support.commands import serving


@pytest.mark.long
def test_a_pod_with_the_only_copy_of_the_state_goes_on_working_and_is_replaced_once_it_may_be(bare, keep):
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    bare.switch("hold", True)
    bare.stack()
    with serving(bare.site.account, bare.folder, "--sweep-interval=2"):
        bare.until(bare.runs)
        bare.annotate(names.SUSPEND, "true")
        bare.patch(SECRET, names.state_secret("app", "dev"), metadata={"annotations": {names.HOLDER: "another"}})
        bare.switch("hold", False)
        bare.condition("LastUpdateSucceeded", "StateNotSaved")

    keep(serving(bare.site.account, bare.folder, "--sweep-interval=2", "--workspace-image=next"))
    bare.annotate(names.SUSPEND, None)
    assert "1 added" in bare.ended()["lastUpdate"]["message"]
    bare.until(lambda: (found := bare.pod()) and found["spec"]["containers"][0]["image"] == "next")
