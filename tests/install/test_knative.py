"""infra/knative, against Knative's CRDs and a stand-in for its data plane."""

import copy
import http.client
import json
import os
import socket
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from ebbtide.controllers import registry
from ebbtide.install import crds, installer
from ebbtide.install.common import HOME
from ebbtide.kube.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, CRD, SECRET
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK
from ebbtide.runtime.controller import watches_by_kind
from tests.install import knative
from tests.install.knative import Eventing, Serving, binary, change, ping
from tests.install.pods import INFRA, ROOT, apply, container, of_kind, overlay, pod_of, pod_spec, render
from tests.install.work import open_shop, publish_a_late_program
from tests.support import litter
from tests.support.commands import ebbtide
from tests.support.postgres import postgres
from tests.support.waiting import until

KNATIVE_CRDS = Path(os.environ.get("KNATIVE_CRDS") or ROOT.parent / "shared/data/knative-crds")
CONTROLLERS = sorted(each.name for each in registry.load_all() if each.takes_events)


@pytest.fixture(scope="module")
def objects():
    return render(INFRA / "knative")


@pytest.fixture(scope="module")
def queue(site, objects, tmp_path_factory):
    """Installs all but Knative's kinds, and gives the URL in the Secret ebbtide-queue."""
    apply(site, [obj for obj in objects.values() if "knative.dev" not in obj["apiVersion"]])
    # So that a small pass takes several invocations, and that a run needs a marker which has no namespace.
    settings = {"EBBTIDE_CLEANUP_PAGES": "1", "EBBTIDE_MAX_RUNS": "9"}
    site.admin.create(CONFIG_MAP, CONFIG_MAP.new({"name": "ebbtide-settings", "namespace": HOME}, data=settings))
    with postgres(tmp_path_factory.mktemp("postgres")) as server:
        url = server.new_database()
        site.admin.create(SECRET, SECRET.new({"name": "ebbtide-queue", "namespace": HOME}, stringData={"url": url}))
        yield url


@pytest.fixture(scope="module")
def serving(site, objects, queue):
    serving = Serving(site, objects)
    yield serving
    serving.scale_to_zero()


@pytest.fixture
def eventing(site, objects, serving):
    return Eventing(site, objects, serving)


@pytest.fixture
def pump(site, objects, serving):
    with serving.ingress() as url, pod_of(site, objects["Deployment", "ebbtide-pump"], moved={"http://": url}):
        yield


@pytest.fixture(scope="module")
def knative_crds(site):
    if not (files := sorted(KNATIVE_CRDS.glob("*.yaml"))):
        pytest.skip("this repository has no copy of Knative's CRDs; name a folder with them in KNATIVE_CRDS")
    definitions = [yaml.safe_load(file.read_text()) for file in files]
    for definition in definitions:
        definition["spec"].pop("conversion", None)  # It names a webhook of Knative's.
        for version in definition["spec"]["versions"]:
            tighten(version["schema"]["openAPIV3Schema"])
    installer.apply(site.admin, [(CRD, definition) for definition in definitions])


def tighten(schema):
    """Makes a schema refuse the keys that it does not name, and those that Knative takes only with a feature flag."""
    if fields := schema.get("properties"):
        schema.pop("x-kubernetes-preserve-unknown-fields", None)
        for name, field in list(fields.items()):
            if "behind a feature flag" in field.get("description", ""):
                del fields[name]
            tighten(field)
    if "items" in schema:
        tighten(schema["items"])


def dead_letters(queue):
    return json.loads(ebbtide("queue", "list", "--dead", f"--queue={queue}", "-ojson").stdout)["dead"]


def test_the_api_server_accepts_the_manifests_with_every_component_under_knatives_crds(site, knative_crds, tmp_path):
    parts = ("kubernetes/webhook", "kubernetes/kubelet-proxy", "knative/every-minute")
    apply(site, overlay(tmp_path, "knative", *parts).values(), "--dry-run=server")


@pytest.mark.parametrize(
    ("kind", "name", "path"),
    [
        ("ApiServerSource", "ebbtide", "spec.namespaceSelektor"),
        ("Trigger", "ebbtide-stack", "spec.filtres"),
        ("Broker", "ebbtide", "spec.delivery.retries"),
        ("Service", "ebbtide-stack", "spec.template.spec.securityContext"),
    ],
)
def test_that_check_refuses_a_key_which_knatives_own_crds_let_through(site, objects, knative_crds, kind, name, path):
    *parents, key = path.split(".")
    dig(wrong := copy.deepcopy(objects[kind, name]), *parents)[key] = {}
    assert key in apply(site, [wrong], "--dry-run=server", code=1)


def test_an_overlay_sets_the_image_and_the_settings_of_every_pod(tmp_path):
    images = [{"name": "ebbtide", "newName": "yours/ebbtide"}]
    settings = [{"name": "ebbtide-settings", "literals": ["EBBTIDE_LOG_LEVEL=debug"]}]
    objects = overlay(tmp_path, "knative", namespace=HOME, images=images, configMapGenerator=settings)
    (generated,) = of_kind(objects, "ConfigMap")
    for main in map(container, (of_kind(objects, "Service") | of_kind(objects, "Deployment")).values()):
        assert main["image"].startswith("yours/ebbtide:")
        assert main["envFrom"][0]["configMapRef"]["name"] == generated


def test_the_slot_table_follows_the_namespace_of_an_overlay(tmp_path):
    service = overlay(tmp_path, "knative", namespace="tide")["Service", "ebbtide-stack"]
    assert {"name": "EBBTIDE_HOME_NAMESPACE", "value": "tide"} in container(service)["env"]


def test_the_source_watches_what_the_functions_watch(objects):
    ours = {definition["spec"]["group"] for definition in crds.definitions()}
    watches = {
        kind: all_
        for kind, all_ in watches_by_kind(registry.load_all()).items()
        if kind.group in ours or not kind.optional
    }
    wanted = {(kind.path(), kind.name, watch.labels) for kind, all_ in watches.items() for _, watch in all_}
    source = objects["ApiServerSource", "ebbtide"]
    assert {(kind.path(), kind.name, labels) for kind, labels in knative.watched(source)} == wanted


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_a_controller_has_its_own_service_and_account_and_gets_pings_and_only_its_kinds(objects, controller):
    trigger = objects["Trigger", name := f"ebbtide-{controller}"]
    assert ("Broker", trigger["spec"]["broker"]) in objects
    service = objects["Service", trigger["spec"]["subscriber"]["ref"]["name"]]
    assert service["metadata"]["name"] == pod_spec(service)["serviceAccountName"] == name
    assert f"--concerns={controller}" in container(service)["args"]
    routed = {
        kind for kind in watches_by_kind(registry.load_all()) if knative.passes(trigger, change(kind, "a", "b")[0])
    }
    assert routed == set(watches_by_kind([registry.load(controller)]))
    assert knative.passes(trigger, ping()[0])


@pytest.mark.parametrize(("components", "faster"), [((), ()), (["knative/every-minute"], ("sizing", "scratch"))])
def test_a_resync_looks_as_far_ahead_as_the_pings_for_its_service_are_apart(tmp_path, components, faster):
    objects, periods = overlay(tmp_path, "knative", *components), {controller: [] for controller in CONTROLLERS}
    for source in of_kind(objects, "PingSource").values():
        assert ("Broker", source["spec"]["sink"]["ref"]["name"]) in objects
        attributes = ping()[0] | (dig(source, "spec", "ceOverrides", "extensions") or {})
        for controller in CONTROLLERS:
            if knative.passes(objects["Trigger", f"ebbtide-{controller}"], attributes):
                periods[controller].append(int(source["spec"]["schedule"].removeprefix("*/").removesuffix(" * * * *")))
    for controller, minutes in periods.items():
        *_, last = (arg for arg in container(objects["Service", f"ebbtide-{controller}"])["args"] if "interval" in arg)
        assert last == f"--sweep-interval={min(minutes)}m" == f"--sweep-interval={1 if controller in faster else 5}m"


def test_events_and_markers_take_a_stack_to_reclaimed_without_a_ping(world, eventing, pump, node):
    with eventing.watching():
        world.stack(workspaceReclaimPolicy="Delete")
        world.condition("WorkspaceReclaimed", "Reclaimed")
    assert world.runs() == ["one"]
    assert world.kube.get(CONFIG_MAP.ref(HOME, names.SLOT_TABLE))


def test_the_event_of_a_program_reaches_the_stack_that_waits_for_it(world, eventing, pump):
    with eventing.watching():
        publish_a_late_program(world)


@pytest.mark.long
def test_a_ping_brings_a_recommendation_and_the_event_of_a_policy_an_eviction(world, eventing, queue, pump):
    with open_shop(world) as shop, eventing.watching():
        shop.ask_for_sizing()
        eventing.publish(*ping())
        shop.await_recommendation()
        shop.ask_for_eviction()
        shop.await_eviction()
    assert not dead_letters(queue)


def test_a_stack_older_than_the_source_runs_once_although_events_are_lost_and_doubled(
    world, eventing, queue, pump, node
):
    world.stack(workspaceReclaimPolicy="Delete")
    with eventing.watching(copies=(0, 1, 2)), eventing.pinging():
        world.condition("WorkspaceReclaimed", "Reclaimed")
        world.until(lambda: not world.pod())
    assert world.runs() == ["one"]
    assert set(eventing.copies) == {0, 1, 2}
    assert not dead_letters(queue)


@pytest.mark.long
def test_a_cleanup_pass_goes_on_through_markers_after_its_service_scaled_to_zero(
    site, objects, world, serving, eventing
):
    rights = [
        {"apiGroups": [""], "resources": ["configmaps", "pods"], "verbs": ["get", "list", "delete"]},
        litter.SEE_ALL,
    ]
    role = CLUSTER_ROLE.new({"name": world.namespace, "labels": {names.CLEANUP_RIGHTS: "true"}}, rules=rights)
    site.admin.create(CLUSTER_ROLE, role)
    world.until(lambda: rights[0] in (site.admin.get(CLUSTER_ROLE.ref("", "ebbtide-policies"))["rules"] or ()))
    litter.litter(world, 12)
    litter.make_pod(world, "o07")
    site.admin.create(CLEANUP_POLICY, litter.policy(world, pageSize=2))
    assert eventing.publish(*change(CLEANUP_POLICY, "", world.namespace)) == {"ebbtide-cleanup": [204]}
    serving.scale_to_zero()
    with serving.ingress() as url, pod_of(site, objects["Deployment", "ebbtide-pump"], moved={"http://": url}):
        sweep = world.until(lambda: dig(world.get(CLEANUP_POLICY, world.namespace), "status", "lastSweep"))
    assert (sweep["scanned"], sweep["deleted"], litter.left(world)) == (12, 11, ["o07"])


@pytest.mark.long
def test_an_event_that_keeps_failing_becomes_a_dead_letter_which_can_be_redriven(
    site, objects, world, eventing, queue, pump
):
    binding = objects["ClusterRoleBinding", "ebbtide-stack"]
    retries = objects["Broker", "ebbtide"]["spec"]["delivery"]["retry"]
    harmless = change(STACK, world.namespace, "none")
    assert eventing.publish(*harmless) == {"ebbtide-stack": [204]}  # Without its rights it would never get ready.
    site.admin.request("DELETE", CLUSTER_ROLE_BINDING.ref_to(binding).path)
    try:
        until(lambda: eventing.publish(*harmless)["ebbtide-stack"] != [204])
        ebbtide("queue", "purge", "--dead", f"--queue={queue}")
        world.stack()
        statuses = eventing.publish(*change(STACK, world.namespace, "app"))["ebbtide-stack"]
        assert statuses == [503] * (retries + 1) + [204]
    finally:
        apply(site, [binding])
    assert len(dead_letters(queue)) == 1
    ebbtide("queue", "redrive", f"--queue={queue}")
    world.until(lambda: world.get(STACK).get("status"))


def test_a_malformed_event_becomes_a_dead_letter_without_a_retry(eventing, queue):
    try:
        assert eventing.publish(*change(STACK, "", "nowhere")) == {"ebbtide-stack": [400, 204]}
        (letter,) = dead_letters(queue)
        assert "400: event" in letter["error"]
        assert letter["error"].endswith("names no namespace for the Stack")
    finally:
        ebbtide("queue", "purge", "--dead", f"--queue={queue}")


def test_a_service_takes_events_only_from_its_own_trigger_and_the_pump(site, objects, serving, eventing):
    def status(account=None, *audiences):
        headers, body = binary(*ping())
        headers |= {"Authorization": f"Bearer {site.token_of(account, audiences=audiences)}"} if account else {}
        return serving.send("ebbtide-stack", "/", headers, body).status

    own, other = (knative.account_of(objects["Trigger", name]) for name in ("ebbtide-stack", "ebbtide-cleanup"))
    assert [status(own, "ebbtide"), status("ebbtide-pump", "ebbtide")] == [204, 204]
    assert [status(), status(other, "ebbtide"), status(own, "another-audience"), status(own)] == [401] * 4


def test_a_service_listens_on_its_port_variable_and_finishes_a_request_after_sigterm(site, objects, world, eventing):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()

    def refuses():
        with suppress(ConnectionError), socket.create_connection(address):
            return False
        return True

    world.stack()
    headers, body = binary(*change(STACK, world.namespace, "app"))
    headers |= {"Authorization": f"Bearer {eventing.token('ebbtide-pump', 'ebbtide')}"}
    with pod_of(site, objects["Service", "ebbtide-stack"], port=address[1]) as pod:
        connection = http.client.HTTPConnection(*address)
        connection.request("POST", "/", headers=headers | {"Content-Length": len(body), "Expect": "100-continue"})
        assert connection.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"  # So the request is in progress.
        pod.process.terminate()
        until(refuses)
        connection.send(body)
        assert connection.getresponse().status == 204
        connection.close()
        assert pod.process.wait() == 0
    assert world.get(STACK)["status"]
