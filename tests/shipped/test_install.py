"""What users deploy, on a real node: the built images, installed as the deployment guide says."""

import json
import re
import secrets

import psycopg
import pytest
import urllib3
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
from tests.shipped.user import HELD, await_held, commands
from tests.support import manual
from tests.support.litter import SEE_ALL, policy, undo
from tests.support.node import ADDRESS
from tests.support.node.world import CONFINED
from tests.support.postgres import postgres

pytestmark = [pytest.mark.shipped, pytest.mark.timeout(600)]

READ_ONLY = yaml.safe_load(
    re.search(r"(?s)```yaml(.*?)```", manual.section("docs/reference/pods.md", "Your image"))[1]
)["spec"]
SETTINGS = {
    "sweep-interval": "5s",
    "recommender-interval": "5s",
    "pod-recommendation-min-memory-mb": 1,
    "push-secret-file": "/etc/ebbtide/push",
    "oidc-audience": "status",
    "oidc-subjects": f"system:serviceaccount:{HOME}:default",
}


def notes(world):
    return [each["metadata"]["uid"] for each in world.all(CONFIG_MAP) if "generateName" in each["metadata"]]


def test_a_new_installation_is_sound_and_its_pods_have_their_own_accounts(node, user):
    assert "FAILED" not in user.follows("Install")
    pods = node.admin.items(POD, HOME)
    assert sorted(each["spec"]["serviceAccountName"] for each in pods) == ["ebbtide", *["ebbtide-webhook"] * 2]


def test_a_first_stack_waits_for_approval(node, user):
    (repository := node.new_repository("first")).commit({"main.tf": 'resource "terraform_data" "first" {}'})
    user.types(f"git clone {repository.url} first")
    said = user.follows("Run a first Stack", user.home / "first")
    user.types(re.search(r"ebbtide approve .*", said)[0] + "; kubectl wait stack/first --for=condition=Ready")


def test_an_upgrade_opens_the_status_page_and_takes_pushes(node, user):
    secret = secrets.token_hex()
    user.types(f"kubectl -n {HOME} create secret generic ebbtide-files --from-literal=push={secret}")
    user.types(f"echo 'settings: {json.dumps(SETTINGS)}' >> values.yaml")
    user.follows("Upgrade")
    pods = node.admin.items(POD, HOME)
    (address,) = (
        each["status"]["podIP"]
        for each in pods
        if each["spec"]["serviceAccountName"] == "ebbtide" and "deletionTimestamp" not in each["metadata"]
    )

    def answer(method, path, **headers):
        return urllib3.request(method, f"http://{address}:8080{path}", headers=headers, json={}).status

    token = node.token_of("default", audiences=["status"])
    assert [answer("GET", "/", Authorization=f"Bearer {each}") for each in (token, "wrong")] == [200, 401]
    assert [
        answer("POST", "/push", **{"X-Gitlab-Event": "Issue Hook", "X-Gitlab-Token": each})
        for each in (secret, "wrong")
    ] == [200, 401]


def test_a_real_provider_runs_in_a_read_only_pod_while_the_functions_pod_is_deleted(node, team):
    kinds = {kind.name: kind for kind in (STACK, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)}
    repository = node.new_repository("notes")
    repository.commit({"projects/notes/main.tf": PROJECT})
    stack, *rights = yaml.safe_load_all((EXAMPLES / "recovery/notes.yaml").read_text())
    stack["spec"] |= {
        "projectRepo": repository.url,
        "workspaceTemplate": {"spec": {"image": images.WITH_PROVIDER, "podTemplate": {"spec": READ_ONLY}}},
    }
    stack["spec"]["config"] = {"namespace": "team", "pause": HELD}
    for each in (*rights, stack):
        team.kube.create(kinds[each["kind"]], each | {"metadata": each["metadata"] | {"namespace": "team"}})
    await_held(team, "notes")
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
    template = {"spec": {"image": f"{images.PULUMI}:{images.VERSION}", "env": env, "podTemplate": {"spec": READ_ONLY}}}
    spec = {"stack": "dev", "projectRepo": repository.url, "commit": commit, "backend": "file:///tmp"}
    team.create(STACK, "pulumi", spec=spec | {"workspaceTemplate": template, "workspaceReclaimPolicy": "Delete"})
    assert team.ended(name="pulumi")["outputs"] == {"word": "tide"}


def test_the_api_server_calls_the_webhook_through_its_service_also_with_new_certificates(user, team):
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
    user.types("echo 'webhook: {replicas: 1}' >> values.yaml")
    user.follows("Upgrade")
    team.until(lambda: tried("1Mi"))
    team.patch(NAMESPACE, "team", metadata={"labels": {names.DEFAULTS_OPT_IN: None, names.SCRATCH_OPT_IN: None}})


def test_cleanup_deletes_with_a_copy_whose_key_cannot_be_replaced(user, team):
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
    empty = f"kubectl -n {HOME} create secret generic {names.COPIES_KEY} --dry-run=client -o yaml"
    assert "immutable" in user.types(f"! {empty} | kubectl replace -f - 2>&1")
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
        "threshold": "1Gi",
        "interval": "5s",
        "evictPodsWithoutController": True,
    }
    team.kube.create(SCRATCH_POLICY, SCRATCH_POLICY.new({"name": "all"}, spec=spec))
    team.gone(POD, "hog")
    assert "ScratchEvicted" in team.reasons()


def test_an_uninstall_leaves_stacks_state_resources_and_copies_alone(node, user, team):
    def kept():
        state = team.get(SECRET, names.state_secret("notes", "dev"))
        key = node.admin.get(SECRET.ref(HOME, names.COPIES_KEY))
        return [each["metadata"]["uid"] for each in (*team.all(STACK), *node.admin.items(CRD), state, key)], notes(team)

    before = kept()
    user.follows("Uninstall")
    team.until(lambda: not list(node.admin.items(POD, HOME)))
    assert kept() == before
    assert not any("deletionTimestamp" in each["metadata"] for each in team.all(STACK))


def test_a_second_installation_goes_on_from_what_the_first_left(user, team):
    before = notes(team)
    user.types(commands("Install").partition("restricted")[2])
    team.patch(STACK, "notes", spec={"config": {"pause": "true"}})
    team.ended(name="notes")
    assert notes(team) == before


def test_two_replicas_serve_one_namespace_from_postgresql(node, user, team, tmp_path):
    with postgres(tmp_path, ADDRESS) as server:
        url = server.new_database()
        user.types(f"kubectl -n {HOME} create secret generic queue --from-literal=url={url}")
        user.types("printf '%s\\n' 'queue: {secretName: queue}' 'replicas: 2' 'watchNamespace: team' >> values.yaml")
        user.follows("Upgrade")
        team.until(
            lambda: [each["spec"]["serviceAccountName"] for each in node.admin.items(POD, HOME)] == ["ebbtide"] * 2
        )
        assert "ebbtide-stack" not in node.kubectl("get", "clusterrolebindings")
        team.script_stack("true", "shared")
        team.ended(name="shared")
        assert len([each for each in team.all(UPDATE) if each["spec"]["workspaceName"] == "shared"]) == 1
        assert "FAILED" not in user.types(commands("Install").splitlines()[-1])
        with psycopg.connect(url) as database:
            assert database.execute("SELECT * FROM ebbtide_format").fetchall()
