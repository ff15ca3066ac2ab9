"""A provider cache on a real volume."""

import pytest

from ebbtide.kube.kinds import Kind
from ebbtide.resources import names
from tests.support import provider_mirror
from tests.support.node import ADDRESS, NAME

VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
ENV = {"TF_CLI_CONFIG_FILE": "tofurc", "SSL_CERT_FILE": "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"}


def bound_claim(world, type_):
    """The volume's folder, which belongs to root."""
    (folder := world.folder / "volume").mkdir(0o755)
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}]}
    volume = {
        type_: {"path": str(folder)},
        "capacity": size,
        "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
    }
    world.kube.create(VOLUME, VOLUME.new({"name": world.namespace}, spec=modes | volume))
    world.create(CLAIM, "shared", spec=modes | {"resources": {"requests": size}, "volumeName": world.namespace})
    return folder


@pytest.mark.long
@pytest.mark.parametrize("type_", ["local", "hostPath"])
def test_a_second_pod_runs_the_provider_that_the_first_one_fetched(real, type_):
    folder = bound_claim(real, type_)
    env = {key: {"type": "Literal", "literal": {"value": value}} for key, value in ENV.items()}
    with provider_mirror.serving(real.folder, real.site.cluster.ca_file, ADDRESS) as mirror:
        files = {"main.tf": 'provider "kubernetes" {}', "tofurc": (real.folder / "tofurc").read_text()}
        real.commit = real.repository.commit(files)
        real.stack("app", {names.PROVIDER_CACHE: "shared"}, config=None, envRefs=env)
        if type_ == "hostPath":  # Kubernetes applies no fsGroup to it.
            assert "permission denied" in real.ended("failed")["lastUpdate"]["message"]
            folder.chmod(0o777)
        real.ended()
        real.stack("other", {names.PROVIDER_CACHE: "shared"}, config=None, envRefs=env)
        real.ended(name="other")
        assert mirror.sent == len(mirror.files["provider.zip"])
    assert len(list(folder.rglob("terraform-provider-*"))) == 1
