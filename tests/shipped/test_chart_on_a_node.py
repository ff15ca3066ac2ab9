"""What users deploy, on a real node: the built images, installed by Helm. Each test goes on from the one before."""

import re

import pytest
import yaml

from ebbtide.install import installer
from ebbtide.install.common import HOME
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CONFIG_MAP, CRD, NAMESPACE, POD, ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT
from ebbtide.kube.objects import dig
from ebbtide.recommender.amounts import from_quantities
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, SCRATCH_POLICY, STACK, UPDATE, VPA
from ebbtide.resources.sizing.workloads import DEPLOYMENT
from tests.agent.state.notes import EXAMPLES, PROJECT
from tests.controllers.sizing.fleet import deployment_spec, vpa_definitions, vpa_spec
from tests.shipped import images
from tests.support.helm import CHART, helm
from tests.support.litter import SEE_ALL, policy, undo
from tests.support.node import Node
from tests.support.node.world import PodWorld

pytestmark = [pytest.mark.shipped, pytest.mark.timeout(600)]

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "seccompProfile": {"type": "RuntimeDefault"},
}
READ_ONLY = {
    "containers": [
        {
            "name": names.MAIN_CONTAINER,
            "securityContext": {"readOnlyRootFilesystem": True},
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, {"name": "home", "mountPath": "/home/ebbtide"}],
        }
    ],
    "volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "home", "emptyDir": {}}],
}
VALUES = {
    "image": {"repository": images.FUNCTIONS, "tag": "new"},
    "workspaceImage": {"repository": images.WITH_PROVIDER.partition(":")[0], "tag": "new"},
    "settings": {"sweep-interval": "5s", "recommender-interval": "5s", "pod-recommendation-min-memory-mb": 1},
}
HELD = "while ! test -e /tmp/go; do sleep 0.2; done"
GUIDE = (images.ROOT / "docs/guides/deploy.md").read_text()


@pytest.fixture(scope="module")
def node():
    return Node()


@pytest.fixture(scope="module")
def team(node, tmp_path_factory):
    world = PodWorld(node, "team", node.new_repository("team"), tmp_path_factory.mktemp("team"))
    world.patch(NAMESPACE, "team", metadata={"labels": RESTRICTED})
    return world


def release(node, *args, values=None):
    return helm(
        *args, f"--namespace={HOME}", "--wait", "--timeout=4m", values=values, kubeconfig=node.cluster.kubeconfig
    )


def notes(world):
    return [each["metadata"]["uid"] for each in world.all(CONFIG_MAP) if "generateName" in each["metadata"]]


def await_script(world, name):
    world.until(lambda: dig(world.pod(name), "status", "phase") == "Running")
    world.until(lambda: "sleep" in world.inside("cat /proc/[0-9]*/cmdline 2>/dev/null", name, check=False))


def test_helm_takes_over_from_the_manifests_of_the_last_release_during_a_run(node, team, tmp_path):
    old = images.released(tmp_path)
    overlay = {
        "namespace": HOME,
        "resources": ["../infra/kubernetes/base"],
        "images": [{"name": "ebbtide", "newName": images.FUNCTIONS, "newTag": "old"}],
        "configMapGenerator": [
            {"name": "ebbtide-settings", "literals": [f"EBBTIDE_WORKSPACE_IMAGE={images.WORKSPACE}:old"]}
        ],
    }
    (old / "mine").mkdir()
    (old / "mine/kustomization.yaml").write_text(yaml.safe_dump(overlay))
    for folder in ("infra/crds", "mine"):
        node.kubectl("apply", "--server-side", "-k", old / folder)
    node.kubectl("wait", "--for=condition=Established", "crd", "--all")
    team.script_stack(HELD, "upgraded")
    await_script(team, "upgraded")
    pod = team.pod("upgraded")["metadata"]["uid"]

    flags = re.search(r"helm upgrade --install ebbtide \S+ (--take-ownership.*?) --namespace", GUIDE)[1].split()
    release(node, "upgrade", "--install", "ebbtide", CHART, *flags, values=VALUES)
    node.kubectl(*re.search(r"kubectl (delete clusterrole.*)", GUIDE)[1].split())
    assert team.pod("upgraded")["metadata"]["uid"] == pod
    team.inside("touch /tmp/go", "upgraded")
    first = team.ended(name="upgraded")["outputs"]["id"]
    assert len(team.all(UPDATE)) == 1
    team.patch(STACK, "upgraded", spec={"config": {"script": "true"}, "workspaceReclaimPolicy": "Delete"})
    assert team.ended(name="upgraded")["outputs"]["id"] == first


def test_a_fresh_install_is_sound_and_its_pods_have_their_own_accounts(node):
    release(node, "uninstall", "ebbtide")
    assert node.admin.get(NAMESPACE.ref("", HOME))["metadata"]["labels"].items() >= RESTRICTED.items()
    said = release(node, "install", "ebbtide", CHART, values=VALUES)
    assert "FAILED" not in node.kubectl(*re.search(r"kubectl (.* doctor .*)", said)[1].split())
    pods = [each for each in node.admin.items(POD, HOME) if "deletionTimestamp" not in each["metadata"]]
    assert sorted(each["spec"]["serviceAccountName"] for each in pods) == ["ebbtide", *["ebbtide-webhook"] * 2]


def test_a_real_provider_runs_in_a_read_only_pod_while_the_functions_pod_is_deleted(node, team):
    kinds = {kind.name: kind for kind in (STACK, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)}
    repository = node.new_repository("notes")
    repository.commit({"projects/notes/main.tf": PROJECT})
    stack, *rights = yaml.safe_load_all((EXAMPLES / "recovery/notes.yaml").read_text())
    stack["spec"] |= {
        "projectRepo": repository.url,
        "workspaceTemplate": {"spec": {"podTemplate": {"spec": READ_ONLY}}},
    }
    stack["spec"]["config"] = {"namespace": "team", "pause": HELD}
    for each in (*rights, stack):
        team.kube.create(kinds[each["kind"]], each | {"metadata": each["metadata"] | {"namespace": "team"}})
    await_script(team, "notes")
    node.kubectl("delete", "pod", f"--namespace={HOME}", "--selector=app.kubernetes.io/name=ebbtide")
    team.inside("touch /tmp/go", "notes")
    team.ended(name="notes")
    assert len(notes(team)) == len([each for each in team.all(UPDATE) if each["spec"]["workspaceName"] == "notes"]) == 1


def test_pulumi_runs_in_its_image(node, team):
    repository = node.new_repository("pulumi")
    program = 'import pulumi\npulumi.export("word", "tide")\n'
    commit = repository.commit(
        {"Pulumi.yaml": "name: probe\nruntime: python\n", "__main__.py": program, "requirements.txt": "pulumi\n"}
    )
    variables = {"PULUMI_CONFIG_PASSPHRASE": "for-the-test", "PIP_NO_INDEX": "1", "PULUMI_SKIP_UPDATE_CHECK": "true"}
    env = [{"name": name, "value": value} for name, value in variables.items()]
    template = {"spec": {"image": f"{images.PULUMI}:new", "env": env, "podTemplate": {"spec": READ_ONLY}}}
    spec = {"stack": "dev", "projectRepo": repository.url, "commit": commit, "backend": "file:///tmp"}
    team.create(STACK, "pulumi", spec=spec | {"workspaceTemplate": template, "workspaceReclaimPolicy": "Delete"})
    assert team.ended(name="pulumi")["outputs"] == {"word": "tide"}


def test_the_api_server_calls_the_webhook_through_its_service_also_with_new_certificates(node, team):
    def tried(size):
        main = {"name": "main", "image": "i", "securityContext": CONFINED}
        pod = POD.new(
            {"name": "tried"}, spec={"containers": [main], "volumes": [{"name": "v", "emptyDir": {"sizeLimit": size}}]}
        )
        return dig(
            team.kube.request("POST", POD.path("team"), pod, query={"dryRun": "All"})["spec"]["containers"][0],
            "resources",
            "requests",
        )

    team.patch(
        NAMESPACE, "team", metadata={"labels": {names.DEFAULTS_OPT_IN: "enabled", names.SCRATCH_OPT_IN: "enabled"}}
    )
    team.until(lambda: (tried("1Mi") or {}).keys() == {"cpu", "memory", "ephemeral-storage"})
    with pytest.raises(ApiError, match="the largest node"):
        tried("1Ti")
    certificates = SECRET.ref(HOME, names.WEBHOOK_CERTIFICATES)
    team.kube.patch(certificates, {"data": None})
    team.until(lambda: team.kube.get(certificates).get("data"))
    release(node, "upgrade", "ebbtide", CHART, values=VALUES | {"webhook": {"replicas": 1}})
    team.until(lambda: tried("1Mi"))
    team.patch(NAMESPACE, "team", metadata={"labels": {names.DEFAULTS_OPT_IN: None, names.SCRATCH_OPT_IN: None}})


def test_cleanup_deletes_with_a_copy(team):
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["delete"]}
    team.create(ROLE, "cleanup", rules=[rule, SEE_ALL])
    role = {"apiGroup": ROLE.group, "kind": ROLE.name, "name": "cleanup"}
    team.create(
        ROLE_BINDING,
        "cleanup",
        roleRef=role,
        subjects=[{"kind": "ServiceAccount", "namespace": HOME, "name": "ebbtide"}],
    )
    team.create(CONFIG_MAP, "litter", {"labels": {"litter": ""}}, data={"a": "b"})
    team.kube.create(CLEANUP_POLICY, policy(team, target={"labelSelector": "litter"}, interval="5s"))
    team.gone(CONFIG_MAP, "litter")
    undo(team, "restore", "ConfigMap/team/litter")
    assert team.get(CONFIG_MAP, "litter")["data"] == {"a": "b"}


def test_sizing_recommends_from_the_kubelets_figures(team):
    installer.apply(team.kube, vpa_definitions())
    script = "head -c 40000000 /dev/zero > /dev/shm/held; sleep inf"
    team.plain_pod("app", script, {"labels": {"app": "app"}}, securityContext=CONFINED)
    team.create(DEPLOYMENT, "app", spec=deployment_spec("app", ["main"]))
    team.create(VPA, "app", spec=vpa_spec("app"))

    def memory():
        entries = dig(team.get(VPA), "status", "recommendation", "containerRecommendations") or [{}]
        return from_quantities(entries[0].get("target")).get("memory", 0)

    team.until(lambda: 40e6 < memory() < 80e6)


def test_scratch_evicts_the_pod_that_fills_the_disk(team):
    volumes, mount = {"volumes": [{"name": "data", "emptyDir": {}}]}, [{"name": "data", "mountPath": "/data"}]
    team.plain_pod(
        "hog", "fallocate -l 1100M /data/file; sleep inf", spec=volumes, volumeMounts=mount, securityContext=CONFINED
    )
    spec = {
        "nodeSelector": "*",
        "mode": "EvictPods",
        "threshold": "40%",
        "interval": "5s",
        "evictPodsWithoutController": True,
    }
    team.kube.create(SCRATCH_POLICY, SCRATCH_POLICY.new({"name": "all"}, spec=spec))
    team.gone(POD, "hog")
    assert "ScratchEvicted" in team.reasons()


def test_an_uninstall_leaves_stacks_state_resources_and_copies_alone(node, team):
    def kept():
        state = team.get(SECRET, names.state_secret("notes", "dev"))
        key = node.admin.get(SECRET.ref(HOME, names.COPIES_KEY))
        return [each["metadata"]["uid"] for each in (*team.all(STACK), *node.admin.items(CRD), state, key)], notes(team)

    before = kept()
    release(node, "uninstall", "ebbtide")
    team.until(lambda: not list(node.admin.items(POD, HOME)))
    assert kept() == before
    assert not any("deletionTimestamp" in each["metadata"] for each in team.all(STACK))
