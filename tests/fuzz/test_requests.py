"""What arrives over HTTP: events, markers, admission reviews and pushes."""

import base64
import json

import jsonpatch
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.controllers import defaults, scratch
from ebbtide.hosts.push import Pushes
from ebbtide.hosts.settings import AllSettings
from ebbtide.resources import names
from ebbtide.resources.cleanup.records import Progress
from ebbtide.runtime import admission, events, hints
from tests.controllers.scratch.builders import container, spec
from tests.fuzz.mutation import ODD_TEXT, ODD_VALUES, ROOT, accepted, edited, mutated
from tests.fuzz.test_specs import WORKSPACE_SPEC
from tests.support import pushes

SAMPLES = [json.loads(path.read_text()) for path in sorted(ROOT.glob("events/*.json"))]
SAMPLES.append(SAMPLES[0] | {"time": "2026-01-01T00:00:00.5+01:00", "hops": 1, "dataschema": "urn:a"})
SAMPLES.append(SAMPLES[0] | {"data": None, "data_base64": base64.b64encode(b'{"kind": "Stack"}').decode()})
POD = spec(container("a", "1Mi", "2Mi", mounts=["v0"]), init=[container("b", limit="1Mi", sidecar=True)], sizes=["1Gi"])
DEFAULTED = {"annotations": {names.DEFAULTED: "cpu=100m"}}
ASKED = [
    {"kind": {"group": "", "kind": "Pod"}, "object": {"metadata": {}, "spec": POD | {"overhead": {"cpu": "1"}}}},
    {
        "kind": {"group": "auto.pulumi.com", "kind": "Workspace"},
        "object": {"metadata": DEFAULTED, "spec": WORKSPACE_SPEC},
    },
    {"kind": {"group": "auto.pulumi.com", "kind": "Workspace"}, "object": {"metadata": DEFAULTED, "spec": {}}},
]
SETTINGS = AllSettings()


def no_cluster():
    raise OSError("there is no cluster")


MUTATORS = [defaults.admit, scratch.Admission(no_cluster)]


def meaning(headers, body):
    (event,) = events.from_http(headers, body)
    return event, hints.read(event)


def stored(event):
    return meaning({"Content-Type": events.STRUCTURED}, events.to_json(event).encode())[1]


@given(mutated(SAMPLES, [*ODD_VALUES, *ODD_TEXT[-3:], "\ud800"]))
@example(SAMPLES[0] | {"datacontenttype": "Application/JSON"})
def test_an_event_is_refused_or_means_the_same_once_it_is_stored(document):
    if read := accepted(meaning, {"Content-Type": events.STRUCTURED}, json.dumps(document).encode()):
        event, hint = read
        assert stored(event) == hint
        if reduced := accepted(hints.names_only, event):
            assert stored(reduced) == hint


@given(st.text(min_size=1), st.text(min_size=1), st.sampled_from([to_binary_event, to_structured_event]))
def test_what_the_sdk_sends_is_read_as_it_was_meant(name, id_, encode):
    marker = hints.Wake("stack", "team", name)
    message = encode(events.extended(marker.event(), id=id_))
    event, hint = meaning(message.headers, message.body)
    assert (event.get_id(), hint) == (id_, marker)


@given(mutated([json.loads((ROOT / "events/resume.json").read_text())["data"]["progress"]]))
def test_the_progress_of_a_cleanup_pass_is_refused_or_survives_the_next_marker(given_progress):
    if progress := accepted(Progress.read, given_progress, "data.progress"):
        marker = hints.Resume("cleanup", "", "policy", progress.model_dump(by_alias=True))
        assert Progress.read(stored(marker.event()).progress, "") == progress


@given(mutated(ASKED))
@example(ASKED[2] | {"object": {"metadata": {"annotations": {names.DEFAULTED: True}}}})
def test_any_object_is_admitted_with_a_patch_that_applies_and_needs_no_second(asked):
    def answer(request):
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        request = {"uid": "1", "operation": "CREATE"} | request
        return admission.review(review | {"request": request}, MUTATORS, SETTINGS)["response"]

    response = answer(asked)
    assert response["allowed"]
    if "patch" in response:
        patched = jsonpatch.apply_patch(asked["object"], json.loads(base64.b64decode(response["patch"])))
        assert "patch" not in answer(asked | {"object": patched})


def taken(body, headers):
    markers = []
    return Pushes(lambda: [pushes.SECRET.encode()], markers.append).answer(headers, body)[1], markers


@given(mutated([json.loads(pushes.github()[0]), json.loads(pushes.gitlab()[0])]))
def test_a_proved_push_is_refused_or_wakes_a_few_sources_by_their_keys(push):
    body = json.dumps(push).encode()
    for headers in (pushes.signed(body)[1], pushes.gitlab()[1]):
        status, markers = taken(body, headers)
        assert status in ((202,) if markers else (200, 400))
        assert len(markers) <= 8
        assert all(stored(marker).name.isalnum() for marker in markers)


@given(edited([pushes.github()[0]]), edited([pushes.github()[1]["X-Hub-Signature-256"]]))
def test_a_push_with_any_change_to_its_body_or_signature_is_not_proved(body, signature):
    real_body, headers = pushes.github()
    assert body == real_body or taken(body, headers) == (401, [])
    forged = headers | {"X-Hub-Signature-256": signature}
    assert signature.strip() == headers["X-Hub-Signature-256"] or taken(real_body, forged) == (401, [])
