"""infra/kubernetes, on the real API server. No kubelet runs, so a Deployment's container is a local process."""

import base64
import copy
import tomllib

import pytest

from ebbtide.hosts.settings import AllSettings
from ebbtide.install import manifests
from ebbtide.install.common import HOME
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE, POD, SECRET, WEBHOOK
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from tests.install.pods import INFRA, ROOT, apply, container, of_kind, overlay, pod_of, pod_spec, render
from tests.install.work import OVERSIZED, open_node, open_shop
from tests.support.commands import ebbtide

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


@pytest.fixture(scope="module")
def base(site):
    apply(site, (objects := render(INFRA / "kubernetes/base")).values())
    return objects


@pytest.fixture(scope="module")
def with_webhook(tmp_path_factory):
    return overlay(tmp_path_factory.mktemp("overlay"), "kubernetes/base", "kubernetes/webhook")


@pytest.fixture(scope="module")
def workloads(with_webhook):
    """Of every layout."""
    knative = render(INFRA / "knative")
    return of_kind(with_webhook, "Deployment") | of_kind(knative, "Deployment") | of_kind(knative, "Service")


def tried(kube, kind, namespace, spec):
    body = kind.new({"name": "tried"}, spec=spec)
    return kube.request("POST", kind.path(namespace), body, query={"dryRun": "All"})["spec"]


def test_the_namespace_enforces_the_restricted_level_and_every_pod_meets_it(site, base, workloads):
    for workload in workloads.values():
        # Knative fills in the port of a probe.
        main = container(workload) | {"readinessProbe": None}
        tried(site.admin, POD, HOME, pod_spec(workload) | {"serviceAccountName": "ebbtide", "containers": [main]})
    del container(lax := copy.deepcopy(workloads["ebbtide"]))["securityContext"]["runAsNonRoot"]
    with pytest.raises(ApiError, match="violates PodSecurity"):
        tried(site.admin, POD, HOME, pod_spec(lax))


def test_every_pod_runs_this_release_read_only_with_requests_and_probes_on_its_port(workloads):
    for workload in workloads.values():
        main = container(workload)
        assert main["image"] == f"ebbtide:{VERSION}"
        assert main["securityContext"]["readOnlyRootFilesystem"]
        assert main["resources"]["requests"].keys() == {"cpu", "memory"}
        flags = dict(arg.split("=", 1) for arg in main["args"] if "=" in arg)
        assert flags["--host"] == "0.0.0.0"
        if workload["kind"] == "Deployment":
            ports = {port["name"]: port["containerPort"] for port in main["ports"]}
            probed = {ports[main[probe]["httpGet"]["port"]] for probe in ("livenessProbe", "readinessProbe")}
            assert probed == {int(flags.get("--port", AllSettings().port))}


def test_the_deployment_takes_a_stack_to_reclaimed_and_takes_no_events(site, base, world, node):
    with pod_of(site, base["Deployment", "ebbtide"]) as pod:
        world.stack(workspaceReclaimPolicy="Delete")
        world.condition("WorkspaceReclaimed", "Reclaimed")
        ping = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "test", "ce-type": "dev.knative.sources.ping"}
        assert pod.post(b"", ping).status in (404, 405)
    assert world.runs() == ["one"]


def test_the_deployment_recommends_and_evicts(site, base, world):
    with open_shop(world) as shop, pod_of(site, base["Deployment", "ebbtide"]):
        shop.ask_for_sizing()
        shop.await_recommendation()
        shop.ask_for_eviction()
        shop.await_eviction()


def test_the_slot_table_is_in_the_namespace_of_the_pod(base):
    own = {"name": "EBBTIDE_HOME_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    assert own in container(base["Deployment", "ebbtide"])["env"]


@pytest.mark.long
def test_the_way_to_kubelets_through_the_api_server_is_closed_without_its_component(site, base, tmp_path):
    doctor = ("doctor", f"--kubeconfig={site.cluster.kubeconfig}", f"--accounts={HOME}", "--concerns=sizing,scratch")
    said = ebbtide(*doctor, "--kubelet-access=proxy", code=1).stdout
    assert said.count("may not get nodes/proxy; add infra/kubernetes/kubelet-proxy") == 2
    objects = overlay(tmp_path, "kubernetes/base", "kubernetes/kubelet-proxy")
    apply(site, [obj for key, obj in objects.items() if key not in base])
    ebbtide(*doctor, "--kubelet-access=proxy")


@pytest.mark.parametrize("layout", ["knative", "lambda"])
def test_a_layout_with_separate_accounts_lacks_the_one_with_every_right_and_binds_none_elsewhere(layout, tmp_path):
    objects = overlay(tmp_path, layout, "kubernetes/kubelet-proxy", namespace="tide")
    assert {"ebbtide", "ebbtide-stack"} & of_kind(objects, "ServiceAccount").keys() == {"ebbtide-stack"}
    subjects = [each for binding in of_kind(objects, "ClusterRoleBinding").values() for each in binding["subjects"]]
    assert {each["namespace"] for each in subjects if each["kind"] == "ServiceAccount"} == {"tide"}


def test_the_namespaced_variant_takes_a_stack_to_reclaimed_with_roles_alone(site, world, node):
    objects = overlay(world.folder, "kubernetes/namespaced", namespace=world.namespace)
    assert {kind for kind, _ in objects} == {"ServiceAccount", "Role", "RoleBinding", "Deployment"}
    site.admin.patch(NAMESPACE.ref("", world.namespace), {"metadata": {"labels": RESTRICTED}})
    apply(site, objects.values())
    account = kubeconfig.connect(AllSettings(kubeconfig=str(site.account_of("ebbtide", world.namespace))))
    with pytest.raises(ApiError, match="forbidden"):
        account.page(STACK)
    with pod_of(site, objects["Deployment", "ebbtide"]) as pod:
        world.stack(workspaceReclaimPolicy="Delete")
        world.condition("WorkspaceReclaimed", "Reclaimed")
        assert "forbidden" not in pod.log.read_text()
    assert world.runs() == ["one"]


def test_the_webhook_has_the_rules_of_ebbtide_install_and_leads_to_its_server(with_webhook):
    ((_, installed),) = manifests.webhook("/admit")
    hooks = with_webhook["MutatingWebhookConfiguration", "ebbtide"]["webhooks"]
    for hook in installed["webhooks"]:
        hook["clientConfig"] = {
            "service": {"namespace": HOME, "name": "ebbtide-webhook", "path": hook["clientConfig"]["url"]}
        }
    assert hooks == installed["webhooks"]
    service, server = (with_webhook[kind, "ebbtide-webhook"] for kind in ("Service", "Deployment"))
    assert service["spec"]["selector"] == server["spec"]["template"]["metadata"]["labels"]
    ((port,), (target,)) = service["spec"]["ports"], container(server)["ports"]
    assert (port["port"], port["targetPort"]) == (443, target["name"])


def test_cert_manager_is_asked_for_the_secret_and_the_name_that_the_webhook_uses(tmp_path):
    objects = overlay(tmp_path, "kubernetes/base", "kubernetes/webhook", "kubernetes/cert-manager")
    webhook = objects["MutatingWebhookConfiguration", "ebbtide"]
    namespace, name = webhook["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].split("/")
    certificate, service = objects["Certificate", name], webhook["webhooks"][0]["clientConfig"]["service"]
    assert certificate["metadata"]["namespace"] == namespace
    assert certificate["spec"]["dnsNames"] == ["{name}.{namespace}.svc".format(**service)]
    secret = objects["Issuer", certificate["spec"]["issuerRef"]["name"]]["spec"]["ca"]["secretName"]
    (authority,) = (each["spec"] for each in of_kind(objects, "Certificate").values() if each["spec"].get("isCA"))
    assert authority["secretName"] == secret
    assert objects["Issuer", authority["issuerRef"]["name"]]["spec"] == {"selfSigned": {}}
    volumes = pod_spec(objects["Deployment", "ebbtide-webhook"])["volumes"]
    assert certificate["spec"]["secretName"] in [dig(volume, "secret", "secretName") for volume in volumes]


def test_the_webhook_gives_defaults_and_refuses_over_tls_and_blocks_nothing_when_down(site, with_webhook, world):
    configuration = copy.deepcopy(with_webhook["MutatingWebhookConfiguration", "ebbtide"])
    apply(site, with_webhook.values(), "--dry-run=server")
    # As written, it would have the API server call a Service's address, which is not on loopback.
    apply(site, [obj for obj in with_webhook.values() if obj != configuration])
    # The API server's own certificate is one for 127.0.0.1.
    certificate = site.cluster.ca_file
    pair = {"tls.crt": certificate.read_text(), "tls.key": certificate.with_suffix(".key").read_text()}
    site.admin.create(SECRET, SECRET.new({"name": "ebbtide-webhook", "namespace": HOME}, stringData=pair))
    site.admin.patch(NAMESPACE.ref("", world.namespace), {"metadata": {"labels": {names.SCRATCH_OPT_IN: "enabled"}}})
    with open_node(world), pod_of(site, with_webhook["Deployment", "ebbtide-webhook"]) as pod:
        for hook in configuration["webhooks"]:
            url = pod.url + hook["clientConfig"]["service"]["path"]
            hook["clientConfig"] = {"url": url, "caBundle": base64.b64encode(certificate.read_bytes()).decode()}
        apply(site, [configuration])
        requests = world.until(lambda: dig(tried(site.admin, WORKSPACE, world.namespace, {}), "resources", "requests"))
        with pytest.raises(ApiError, match="the largest node, simulated, has 8Gi"):
            tried(site.admin, POD, world.namespace, OVERSIZED)
        fitting = tried(
            site.admin, POD, world.namespace, OVERSIZED | {"volumes": [{"name": "v", "emptyDir": {"sizeLimit": "1Gi"}}]}
        )
    # The namespace has not asked for defaults.
    assert fitting["containers"][0]["resources"] == {"requests": {"ephemeral-storage": "1Gi"}}
    assert tried(site.admin, POD, world.namespace, OVERSIZED)["containers"][0]["resources"] == {}
    assert requests == AllSettings().default_requests
    assert tried(site.admin, WORKSPACE, world.namespace, {"image": "i"}) == {"image": "i"}
    site.admin.request("DELETE", WEBHOOK.ref_to(configuration).path)
