"""The template of a workspace's pod."""

import pytest

from ebbtide.controllers.workspace.pod.template import build_template
from ebbtide.hosts.settings import AllSettings
from ebbtide.pods import bundle
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.workspace.builders import (
    SETTINGS,
    first_plan,
)
from tests.support.builders import body_of, workspace


def template(settings=SETTINGS, **spec):
    return build_template(WorkspaceView(workspace(spec)), settings).manifest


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
    assert made["metadata"]["labels"] == body_of(first_plan(workspace()), "apply StatefulSet")["spec"]["selector"][
        "matchLabels"
    ] | {"team": "a"}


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
    (copy,) = template(AllSettings(agent_image="ours"), resources=resources)["spec"]["initContainers"]
    assert (copy["image"], copy["resources"]) == ("ours", {"requests": size, "limits": size})


def test_the_agent_is_copied_to_whatever_volume_the_main_container_has_at_share():
    mount = {"name": "data", "mountPath": "/share", "subPath": "work"}
    theirs = {"podTemplate": {"spec": {"containers": [{"name": "pulumi", "volumeMounts": [mount]}]}}}
    assert template(**theirs)["spec"]["initContainers"][0]["volumeMounts"] == [mount]


def test_the_default_template_has_not_changed_by_accident():
    """A new revision replaces every idle pod at the next upgrade."""
    assert (
        template(AllSettings(workspace_image="ours"))["metadata"]["annotations"][names.REVISION_HASH]
        == "1f7a0b2030f31efa"
    )
