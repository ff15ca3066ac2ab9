"""A workspace's pod, and what its spec says about environment and disks."""

import pytest

from ebbtide.controllers.workspace import pod
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.kinds import CONFIG_MAP, SECRET, STATEFUL_SET
from ebbtide.pods import bundle, specs
from ebbtide.resources import names
from tests.support.builders import meta, workspace


def template(**spec):
    return pod.template(workspace(spec), AllSettings())


def test_the_default_pod_meets_the_restricted_security_standard():
    spec = template()["spec"]
    (main,) = (container["securityContext"] for container in spec["containers"])
    assert spec["securityContext"]["runAsNonRoot"] is True
    assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert (main["allowPrivilegeEscalation"], main["capabilities"]["drop"]) == (False, ["ALL"])


def test_a_pod_template_adds_to_the_pod_but_cannot_take_it_from_its_selector():
    patch = {"containers": [{"name": "helper"}, {"name": "pulumi", "image": "mine"}]}
    made = template(podTemplate={"metadata": {"labels": {"team": "a", names.WORKSPACE_LABEL: "x"}}, "spec": patch})
    main, helper = made["spec"]["containers"]
    assert (main["image"], main["command"], helper["name"]) == ("mine", bundle.command("/share/agent"), "helper")
    assert made["metadata"]["labels"] == pod.service(workspace())["spec"]["selector"] | {"team": "a"}


@pytest.mark.parametrize(
    ("theirs", "after"),
    [
        (None, []),
        ([{"name": "a"}, {"name": "bootstrap", "imagePullPolicy": "Always"}], ["a"]),
        ([{"$patch": "replace"}, {"name": "a"}], ["a"]),
        ([{"name": "fetch", "resources": {}}], []),
        ([{"name": "fetch", "image": "mine"}], ["fetch"]),
    ],
)
def test_the_agent_is_copied_before_any_init_container_of_the_users(theirs, after):
    spec = template(image="mine", podTemplate={"spec": {"initContainers": theirs}})["spec"]
    assert [each["name"] for each in spec["initContainers"]] == ["bootstrap", *after]
    assert spec["initContainers"][0]["image"] == AllSettings().workspace_image
    for container in spec["initContainers"] + spec["containers"]:
        assert container["env"][-1] == {"name": "PULUMI_ENV", "value": "/share/.env"}


def test_the_copy_comes_from_the_agent_image_and_keeps_the_pod_guaranteed():
    size = {"cpu": "1", "memory": "1Gi"}
    resources = {"requests": size, "limits": size | {"ephemeral-storage": "1Gi"}}
    (copy,) = pod.template(workspace({"resources": resources}), AllSettings(agent_image="ours"))["spec"][
        "initContainers"
    ]
    assert (copy["image"], copy["resources"]) == ("ours", {"requests": size, "limits": size})


@pytest.mark.parametrize(("value", "same"), [("1", True), ("2", False)])
def test_a_pod_from_an_earlier_release_is_told_from_one_that_the_user_has_changed(value, same):
    def asked(value):
        return workspace({"env": [{"name": "A", "value": value}]})

    first_release = {
        "metadata": {"annotations": {names.REVISION_HASH: "8acdef90be99620b"}},
        "spec": {"containers": [{"name": "pulumi", "image": "ebbtide-workspace:0.1.0"}]},
    }
    made = [
        STATEFUL_SET.new(meta("app-workspace"), spec={"template": first_release}),
        pod.stateful_set(asked("1"), pod.template(asked("1"), AllSettings())),
    ]
    assert [pod.as_asked(asked(value), each, AllSettings(workspace_image="next")) for each in made] == [same, same]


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


def test_the_agent_is_copied_to_whatever_volume_the_main_container_has_at_share():
    mount = {"name": "data", "mountPath": "/share", "subPath": "work"}
    theirs = {"podTemplate": {"spec": {"containers": [{"name": "pulumi", "volumeMounts": [mount]}]}}}
    assert pod.template(workspace(theirs), AllSettings())["spec"]["initContainers"][0]["volumeMounts"] == [mount]
