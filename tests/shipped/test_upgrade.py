"""From the last release, built by its own Dockerfile and installed by its own manifests, to the chart."""

import pytest
import yaml

from ebbtide.install.common import HOME
from ebbtide.kube.kinds import CRD, SERVICE_ACCOUNT
from ebbtide.resources.kinds import STACK, UPDATE
from tests.shipped import images
from tests.shipped.user import HELD, await_held, commands
from tests.support.helm import rendered

pytestmark = [pytest.mark.shipped, pytest.mark.timeout(600)]


def test_helm_takes_over_from_the_manifests_of_the_last_release_during_a_run(node, user, team, tmp_path):
    old = images.released(tmp_path)
    settings = {"name": "ebbtide-settings", "literals": [f"EBBTIDE_WORKSPACE_IMAGE={images.WORKSPACE}:old"]}
    overlay = {
        "namespace": HOME,
        "resources": ["../infra/kubernetes/base"],
        "images": [{"name": "ebbtide", "newName": images.FUNCTIONS, "newTag": "old"}],
        "configMapGenerator": [settings],
    }
    (old / "mine").mkdir()
    (old / "mine/kustomization.yaml").write_text(yaml.safe_dump(overlay))
    node.kubectl("apply", "--server-side", "-k", old / "infra/crds")
    node.kubectl("wait", "--for=condition=Established", "crd", "--all")
    node.kubectl("apply", "--server-side", "-k", old / "mine")
    team.script_stack(HELD, "upgraded")
    await_held(team, "upgraded")
    pod = team.pod("upgraded")["metadata"]["uid"]

    user.types(commands("Install").partition("kubectl")[0])
    user.follows("Move from the manifests to Helm")
    assert team.pod("upgraded")["metadata"]["uid"] == pod
    team.inside("touch /tmp/go", "upgraded")
    first = team.ended(name="upgraded")["outputs"]["id"]
    assert len(team.all(UPDATE)) == 1
    team.patch(STACK, "upgraded", spec={"config": {"script": "true"}})
    assert team.ended(name="upgraded")["outputs"]["id"] == first
    assert team.pod("upgraded")["spec"]["containers"][0]["image"] == f"{images.WORKSPACE}:{images.VERSION}"


def test_nothing_of_the_old_installation_is_left_or_lacking(node, user):
    wanted = rendered()
    assert "FAILED" not in user.types(commands("Install").splitlines()[-1])
    roles = {each.rpartition("/")[2] for each in node.kubectl("get", "clusterrole", "-o=name").split()}
    assert {each for each in roles if "ebbtide" in each} == {name for kind, name in wanted if kind == "ClusterRole"}
    accounts = {each["metadata"]["name"] for each in node.admin.items(SERVICE_ACCOUNT, HOME)}
    assert accounts == {"default", "ebbtide", "ebbtide-webhook"}
    for each in node.admin.items(CRD):
        shipped = wanted[CRD.name, each["metadata"]["name"]]
        assert [one["schema"] for one in each["spec"]["versions"]] == [
            one["schema"] for one in shipped["spec"]["versions"]
        ]


def test_the_install_command_leaves_a_release_alone(user):
    assert "run `helm upgrade` instead" in user.types("! ebbtide install 2>&1")


def test_the_next_release_can_change_an_adopted_crd(node, user):
    user.types("sed -i 's/name: Age$/name: Since/' infra/helm/templates/crds.yaml")
    user.follows("Upgrade")
    assert "SINCE" in node.kubectl("get", "stacks", "--all-namespaces")
