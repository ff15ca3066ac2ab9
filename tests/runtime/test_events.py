"""Reading CloudEvents, and what they mean."""

import base64
import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput, TooLarge
from ebbtide.runtime import events, hints
from ebbtide.runtime.hints import Changed, Resync, Wake
from tests.support.builders import stack

CONFORMANCE = Path(__file__).parents[3] / "shared/data/cloudevents"
BASE = {"specversion": "1.0", "id": "1", "source": "/test", "type": "example", "datacontenttype": "application/json"}
REFERENCE = {"apiVersion": "pulumi.com/v1", "kind": "Stack", "namespace": "team", "name": "app"}
APP = Changed("pulumi.com/v1", "Stack", "team", "app")


def binary(attributes, body):
    headers = {"Content-Type" if k == "datacontenttype" else f"Ce-{k.title()}": v for k, v in attributes.items()}
    return events.from_http(headers, body.encode())


def structured(attributes, body):
    document = json.dumps(attributes)[:-1] + f', "data": {body}}}'
    return events.from_http({"content-type": "Application/CloudEvents+JSON; charset=utf-8"}, document.encode())


def batch(attributes, body):
    document = attributes | {"data_base64": base64.b64encode(body.encode()).decode()}
    return events.from_http({"Content-Type": events.BATCH}, json.dumps([document]).encode())


every_mode = pytest.mark.parametrize("send", [binary, structured, batch])


@every_mode
@pytest.mark.parametrize(
    ("type_", "data", "hint"),
    [
        ("dev.ebbtide.object.changed.v1", REFERENCE, APP),
        ("dev.knative.apiserver.resource.add", stack(), APP),
        ("dev.knative.apiserver.ref.delete", REFERENCE, APP),
        ("dev.knative.sources.ping", "anything", Resync()),
        ("dev.ebbtide.wake.v1", {"function": "stack", "name": "app", "due": 5}, Wake("stack", "", "app", 5)),
        ("com.example.other", REFERENCE, None),
    ],
)
def test_an_event_means_the_same_in_every_mode(send, type_, data, hint):
    (event,) = send(BASE | {"type": type_, "knativearrivaltime": "2026-01-01T00:00:00Z"}, json.dumps(data))
    assert hints.read(event) == hint


@every_mode
@pytest.mark.parametrize("name", ["id", "source", "type", "specversion"])
def test_a_missing_attribute_is_named_and_not_invented(send, name):
    with pytest.raises(BadInput, match=f"has no {name}"):
        send({key: value for key, value in BASE.items() if key != name}, "{}")


@every_mode
@pytest.mark.parametrize(
    ("attributes", "body", "cause"),
    [
        ({}, '{"a": ', "malformed JSON"),
        ({}, '{"a": NaN}', "malformed JSON"),
        pytest.param({}, "[" * 101 + "]" * 101, "nested", id="deep"),
        pytest.param({}, "[" * 200_000 + "]" * 200_000, "nested", id="deeper than the stack"),
        ({"specversion": "2.0"}, "{}", "specversion"),
        ({"time": "yesterday"}, "{}", "time"),
        ({"subject": "x" * 5000}, "{}", "subject"),
    ],
)
def test_a_malformed_event_is_refused_with_the_cause(send, attributes, body, cause):
    with pytest.raises(BadInput, match=cause):
        send(BASE | attributes, body)


@pytest.mark.parametrize(
    ("content_type", "body", "error", "cause"),
    [
        ("application/json", BASE, BadInput, "not a CloudEvent"),
        (events.STRUCTURED, [BASE], BadInput, "must be an object"),
        (events.STRUCTURED, BASE | {"data": 1, "data_base64": "MQ=="}, BadInput, "both"),
        (events.STRUCTURED, BASE | {"data_base64": "!"}, BadInput, "not base64"),
        (events.BATCH, BASE, BadInput, "array"),
        (events.BATCH, [BASE, BASE | {"id": ""}], BadInput, "^event 2: .* no id"),
        (events.BATCH, [BASE] * 1001, TooLarge, "at most 1000"),
    ],
)
def test_a_body_that_does_not_fit_its_content_type_is_refused(content_type, body, error, cause):
    with pytest.raises(error, match=cause):
        events.from_http({"Content-Type": content_type}, json.dumps(body).encode())


def test_header_values_are_percent_decoded():
    assert binary(BASE | {"subject": "Euro%20%E2%82%AC"}, "")[0].get_subject() == "Euro €"


@pytest.mark.parametrize(
    ("type_", "data", "field"),
    [
        (hints.CHANGED, [], "JSON object"),
        (hints.CHANGED, REFERENCE | {"name": 7}, "data.name"),
        ("dev.knative.apiserver.resource.update", REFERENCE, "data.metadata.name"),
        *[(hints.WAKE, {"function": "stack", "name": "app", "due": due}, "data.due") for due in (-1, 1e300, "soon")],
    ],
)
def test_bad_data_in_a_known_event_is_named(type_, data, field):
    with pytest.raises(BadInput, match=field):
        hints.read(events.from_document(BASE | {"type": type_, "data": data}))


@pytest.mark.parametrize("hint", [APP, Wake("stack", "team", "app", 1.5), Resync("Stack", "token"), Resync()])
def test_our_own_events_survive_being_saved(hint):
    assert hints.read(events.from_document(json.loads(events.to_json(hint.event())))) == hint


@given(
    st.sampled_from([*BASE, "time", "subject", "dataschema", "data", "data_base64", "Odd-Name", ""]),
    st.recursive(st.none() | st.booleans() | st.integers() | st.text(), st.lists, max_leaves=3),
)
def test_whatever_event_is_accepted_can_be_saved_and_read_again(name, value):
    event = None
    with suppress(BadInput):
        event = events.from_document(BASE | {name: value})
    assert event is None or events.from_document(events.to_document(event)).get_id() == event.get_id()


@pytest.mark.skipif(not CONFORMANCE.is_dir(), reason="the CloudEvents conformance samples are not beside the checkout")
@pytest.mark.parametrize("file", ["v1.yaml", "v1_minimum.yaml"])
def test_the_conformance_samples_are_accepted(file):
    samples = list(yaml.load_all((CONFORMANCE / file).read_bytes(), yaml.BaseLoader))
    sent = [sample["ContextAttributes"] for sample in samples]
    sent = [attributes.pop("Extensions", {}) | attributes for attributes in sent]
    read = [binary(attributes, sample["Data"])[0] for attributes, sample in zip(sent, samples, strict=True)]
    assert [event.get_id() for event in read] == [attributes["id"] for attributes in sent] != []
