"""What the Flask host answers. It runs without watches, so only the events that a test sends have an effect."""

import json

import pytest

from ebbtide.common.documents import MAX_BODY_BYTES
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime.events import BATCH, STRUCTURED
from tests.support.commands import ebbtide, serving
from tests.support.proxy import Answer

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def host(bare, proxy, keep):
    server = keep(serving(proxy.kubeconfig, bare.folder, "--no-watch", "--sweep-interval=1h"))
    bare.until(lambda: server.metric("ebbtide_events_total"))  # The resync that it starts with.
    return server


def changed(namespace, name="app", **attributes):
    data = {"apiVersion": "pulumi.com/v1", "kind": "Stack", "namespace": namespace, "name": name}
    usual = {"specversion": "1.0", "id": "e-1", "source": "/test", "type": "dev.ebbtide.object.changed.v1"}
    return usual | {"data": data} | attributes


def binary(event):
    return json.dumps(event["data"]), {f"ce-{key}": value for key, value in event.items() if key != "data"} | JSON


def structured(event):
    return json.dumps(event), {"Content-Type": STRUCTURED}


def batch(*events):
    return json.dumps(events), {"Content-Type": BATCH}


def test_each_kind_of_event_in_each_form_has_its_effect_and_an_empty_answer(bare, host):
    for form in (binary, structured, batch):
        for source in ("ours", "resource", "ref"):
            stack = bare.stack(name := f"{form.__name__}-{source}")
            event = changed(bare.namespace, name, id=name)
            if source != "ours":
                event["type"] = f"dev.knative.apiserver.{source}.add"
                event["data"] = stack if source == "resource" else event["data"]
            answer = host.post(*form(event))
            assert (answer.status, answer.data) == (204, b"")
            assert bare.get(WORKSPACE, name)
            logged = {(line["event_id"], line["object"]) for line in host.lines("wrote")}
            assert (name, f"Stack/{bare.namespace}/{name}") in logged
    assert host.metric("ebbtide_writes_total", verb="apply", kind="Workspace") == 9


def test_a_forged_object_in_an_event_is_not_believed(bare, host):
    stack = bare.stack()
    stack["spec"]["config"]["word"] = "from-the-event"
    assert host.post(*binary(changed("", type="dev.knative.apiserver.resource.delete", data=stack))).status == 204
    assert "from-the-event" not in json.dumps(bare.get(WORKSPACE)["spec"])


def test_bad_events_get_a_4xx_with_the_cause_and_reach_no_api_path(bare, host, proxy):
    good = changed(bare.namespace)
    cases = [
        (binary({key: value for key, value in good.items() if key != "id"}), 400, "has no id"),
        (("{not json", binary(good)[1]), 400, "malformed JSON"),
        (("{}", JSON), 400, "not a CloudEvent"),
        (structured(changed(bare.namespace, "../secrets/token")), 400, "not a valid name"),
        (structured(changed(bare.namespace, "app?watch=true")), 400, "not a valid name"),
        (structured(changed("default/secrets/token#")), 400, "not a valid namespace"),
        (batch(good, changed(bare.namespace, "..", id="second")), 400, "second"),
        (("[" * 100_000, binary(good)[1]), 400, "nested"),
        ((" " * (MAX_BODY_BYTES + 1), binary(good)[1]), 413, "larger than"),
        ((iter([b" " * MAX_BODY_BYTES, b"  "]), binary(good)[1]), 413, "larger than"),
        (batch(*[good] * 1001), 413, "at most 1000"),
    ]
    proxy.requests.clear()
    for request, status, cause in cases:
        answer = host.post(*request)
        assert (answer.status, cause in answer.data.decode()) == (status, True), answer.data
    assert proxy.requests == []


def test_an_event_of_a_foreign_type_is_accepted_and_ignored(bare, host):
    assert host.post(*structured(changed(bare.namespace, type="com.example.other"))).status == 204
    assert host.metric("ebbtide_events_total", outcome="ignored") == 1


def test_a_passing_failure_gets_503_and_the_same_event_then_works(bare, host, proxy):
    bare.stack()
    proxy.intercept = lambda request: Answer(500)
    answer = host.post(*structured(changed(bare.namespace)))
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert (host.get("/healthz").status, host.get("/readyz").status) == (200, 503)
    proxy.intercept = lambda request: None
    assert host.post(*structured(changed(bare.namespace))).status == 204
    assert host.get("/readyz").status == 200
    assert bare.get(WORKSPACE)


def test_an_event_for_a_child_wakes_its_owner(bare, host):
    bare.stack()
    data = {"apiVersion": "auto.pulumi.com/v1alpha1", "kind": "Update", "namespace": bare.namespace, "name": "app-0123"}
    assert host.post(*binary(changed("", type="dev.knative.apiserver.ref.delete", data=data))).status == 204
    assert bare.get(STACK)["status"]["observedGeneration"] == 1


def test_listening_beyond_loopback_needs_consent():
    assert "--allow-unauthenticated" in ebbtide("serve", "--host=192.0.2.1", code=2).stderr


def test_a_sender_who_asks_is_told_what_became_of_its_event_and_the_log_has_every_id(bare, host):
    bare.stack()
    body, headers = binary(changed(bare.namespace, id="told"))
    (told,) = host.post(body, headers | {"Accept": "application/json"}).json()["events"]
    look = next(each for each in told["looks"] if each["function"] == "stack")
    assert (told["id"], told["outcome"], look["decision"]) == ("told", "handled", "write")
    assert look["reason"].startswith("Reconciling (")
    assert f"apply Workspace/{bare.namespace}/app" in look["writes"]
    assert host.post(*binary(changed("a", id="foreign", type="example.other"))).headers["Ebbtide-Outcome"] == "ignored"
    host.post(*binary(changed(bare.namespace, "absent", id="idle")))
    host.post(*binary(changed("", id="bad")))
    logged = {line["event_id"]: line["outcome"] for line in host.lines("event")}
    assert logged.items() >= {"told": "handled", "foreign": "ignored", "idle": "handled", "bad": "rejected"}.items()


def test_a_kind_that_gets_429_holds_up_no_other_and_the_host_stays_ready(bare, proxy, host):
    busy = Answer(429, {"message": "storage is (re)initializing"}, {"Retry-After": "30"})
    proxy.intercept = lambda request: busy if "/cleanuppolicies" in request.path else None
    bare.stack()
    assert (host.get("/readyz").status, host.post(*binary(changed(bare.namespace))).status) == (200, 204)


def test_a_review_that_is_too_deep_is_admitted_with_a_warning(host):
    deep = json.loads("[" * 101 + "]" * 101)
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "object": deep}}
    response = host.post(json.dumps(review), JSON, "/admit").json()["response"]
    assert (response["allowed"], "nested more than 100" in response["warnings"][0]) == (True, True)
