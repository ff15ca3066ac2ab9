"""Workspaces and their children. With no node in the cluster, a test says for the kubelet how a pod is doing."""

import pytest

from ebbtide.dev.cluster import write_kubeconfig
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE, POD, ROLE, SECRET, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from tests.support.commands import serving
from tests.support.waiting import stays

CHILD = "app" + names.CHILD_SUFFIX


@pytest.fixture
def nodeless(bare, keep):
    keep(serving(bare.site.account, bare.folder, "--sweep-interval=2"))
    return bare


def enforce_restricted(world):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    world.kube.patch(NAMESPACE.ref("", world.namespace), {"metadata": {"labels": labels}})


def test_templates_merge_into_a_pod_that_the_restricted_level_admits(live):
    enforce_restricted(live)
    safe = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    pod_spec = {
        "containers": [{"name": "pulumi", "env": [{"name": "A", "value": "from the pod"}]}],
        "initContainers": [{"name": "setup", "image": "setup", "securityContext": safe}],
        "volumes": [{"name": "extra", "emptyDir": {}}],
    }
    spec = {
        "image": "mine",
        "env": [{"name": "A", "value": "from the workspace"}, {"name": "B", "value": "kept"}],
        "resources": {"limits": {"memory": "32Mi", "cpu": "50m"}},
        "podTemplate": {"metadata": {"labels": {"team": "tide"}}, "spec": pod_spec},
    }
    live.stack(workspaceTemplate={"spec": spec})
    pod = live.until(live.pod)
    (main,), (_, setup) = pod["spec"]["containers"], pod["spec"]["initContainers"]
    assert (main["image"], pod["metadata"]["labels"]["team"]) == ("mine", "tide")
    assert [(each["name"], each["value"]) for each in main["env"][:2]] == [("A", "from the pod"), ("B", "kept")]
    assert main["resources"]["requests"] == main["resources"]["limits"] == {"memory": "32Mi", "cpu": "50m"}
    assert setup["resources"] == {"requests": {"memory": "64Mi", "cpu": "100m"}}
    assert {"share", "extra"} <= {volume["name"] for volume in pod["spec"]["volumes"]}


def test_a_wrong_image_shows_in_the_stack_and_a_corrected_one_replaces_the_pod(nodeless):
    nodeless.stack(workspaceTemplate={"spec": {"image": "wrong"}})
    pod = nodeless.until(nodeless.pod)
    waiting = {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "wrong"'}
    status = {"containerStatuses": [{"name": "pulumi", "image": "wrong", "state": {"waiting": waiting}}]}
    nodeless.kube.patch(POD.ref_to(pod), {"status": status}, "status")
    assert 'pulling image "wrong"' in nodeless.condition("Stalled", "WorkspaceFailed").message

    nodeless.patch(STACK, spec={"workspaceTemplate": {"spec": {"image": "right"}}})
    nodeless.until(lambda: (dig(nodeless.pod(), "spec", "containers") or [{}])[0].get("image") == "right")
    nodeless.condition("Reconciling")


def test_a_pod_that_pod_security_refuses_is_explained(live):
    enforce_restricted(live)
    live.stack(workspaceTemplate={"spec": {"securityProfile": "baseline"}})
    assert "violates PodSecurity" in live.condition("Stalled", "WorkspaceFailed").message


def test_a_misspelt_pod_field_is_named(live):
    live.stack(workspaceTemplate={"spec": {"podTemplate": {"spec": {"nodeSelecter": {"a": "b"}}}}})
    assert "nodeSelecter" in live.condition("Stalled").message


def test_someone_elses_object_with_a_childs_name_is_left_alone(live):
    theirs = live.create(SERVICE, CHILD, spec={"ports": [{"port": 80}]})
    live.stack(workspaceTemplate={"spec": {"serviceTemplate": {}}})
    assert "is not this Workspace's" in live.condition("Stalled").message
    stays(lambda: live.get(SERVICE, CHILD) == theirs)


def test_a_deleted_stateful_set_comes_back(live):
    live.create(WORKSPACE, "app", spec={})
    live.condition("Ready", kind=WORKSPACE)
    before = live.get(STATEFUL_SET, CHILD)["metadata"]["uid"]
    live.delete(STATEFUL_SET, CHILD)
    live.until(lambda: dig(live.get(STATEFUL_SET, CHILD), "metadata", "uid") not in (None, before))


def test_an_agent_reaches_only_its_own_objects_and_only_during_a_run(live):
    live.stack("other", config={"word": "other"})
    others = live.ended(name="other")["lastUpdate"]["name"]
    live.switch("hold", True)
    live.stack()
    live.until(lambda: len(live.runs()) == 2)
    token = live.kube.request("POST", f"{SERVICE_ACCOUNT.ref(live.namespace, CHILD).path}/token", {})["status"]["token"]
    write_kubeconfig(file := live.folder / "agent", live.kube.connection.url, token, live.site.cluster.ca_file)
    agent = kubeconfig.connect(AllSettings(kubeconfig=str(file)))

    def may_read(kind, name):
        try:
            return bool(agent.get(kind.ref(live.namespace, name)))
        except ApiError as error:
            return error.code != 403

    assert may_read(SECRET, names.state_secret("app", "dev"))
    assert not may_read(SECRET, names.state_secret("other", "dev"))
    assert not may_read(SECRET, names.outputs_secret(others))
    assert not may_read(UPDATE, others)
    live.switch("hold", False)
    live.until(
        lambda: len(live.get(ROLE, CHILD)["rules"]) == 1 and not may_read(SECRET, names.state_secret("app", "dev"))
    )


def test_children_that_a_restart_has_listed_are_not_applied_again(bare, proxy):
    only = f"--watch-namespace={bare.namespace}"
    with serving(bare.site.account, bare.folder, only):
        bare.stack()
        bare.until(bare.pod)
    with serving(proxy.kubeconfig, bare.folder, only, "--sweep-interval=0.2") as host:
        bare.until(lambda: host.metric("ebbtide_reconciles_total", function="workspace") >= 2)
    assert [each.path for each in proxy.writes() if not each.path.endswith("/status")] == []
