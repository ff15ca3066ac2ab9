"""What a pod's spec says about its environment and its disks."""

import pytest

from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.pods import specs


def test_every_source_of_a_containers_environment_is_found():
    env = [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    found = specs.env_sources({"env": env, "envFrom": [{"configMapRef": {"name": "c"}}]})
    assert set(found) == {(SECRET, "s"), (CONFIG_MAP, "c")}


@pytest.mark.parametrize(
    ("path", "durable"),
    [("/data", True), ("/data/a", True), *[(path, False) for path in ("/data2", "/data/../a", "/data/tmp/a", "data")]],
)
def test_only_a_path_on_a_persistent_volume_outlives_the_pod(path, durable):
    mounts = [{"name": "claim", "mountPath": "/data"}, {"name": "scratch", "mountPath": "/data/tmp"}]
    volumes = [{"name": "claim", "persistentVolumeClaim": {}}, {"name": "scratch", "emptyDir": {}}]
    spec = {"containers": [{"name": "pulumi", "volumeMounts": mounts}], "volumes": volumes}
    assert specs.outlives_pod(path, spec) == durable


@pytest.mark.parametrize(("url", "path"), [("FILE:///a?x=1", "/a"), ("file://", "."), ("s3://b", None), (None, None)])
def test_only_a_file_backend_has_a_folder(url, path):
    assert specs.file_backend_path(url) == path
