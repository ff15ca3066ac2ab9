"""A Kubernetes that is too old is named as the cause."""

import pytest

from ebbtide.dev.cluster import Cluster
from tests.support.commands import ebbtide
from tests.support.world import programs_of


@pytest.mark.long
def test_install_refuses_the_release_before_the_oldest_supported(tmp_path):
    cluster = Cluster(tmp_path, programs_of("1.29"))
    with cluster.running(install=False):
        said = ebbtide("install", f"--kubeconfig={cluster.kubeconfig}", code=1).stderr
    assert "needs Kubernetes 1.30 or later, and this cluster has v1.29" in said
