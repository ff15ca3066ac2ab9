"""Several local nodes in one cluster."""

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from tests.support.commands import serving


def test_of_two_nodes_with_folders_of_their_own_one_runs_each_pod(bare, keep):
    keep(serving(bare.site.account, bare.folder))
    for name in "ab":
        keep(running(LocalNode(bare.kube, bare.folder / name, disposable=True).run))
    bare.stack()
    bare.ended()
    uid = bare.pod()["metadata"]["uid"]
    assert sum(any((bare.folder / name / uid).glob("*")) for name in "ab") == 1
    assert (bare.pod()["status"]["containerStatuses"][0]["restartCount"], bare.runs()) == (0, ["one"])
