"""Reading CloudEvents, and what they mean."""

import base64
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput, TooLarge
from ebbtide.runtime import events, hints
from ebbtide.runtime.hints import Changed, Resync, Wake
from tests.support.builders import stack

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
    assert event is None or events.from_document(json.loads(events.to_json(event))).get_id() == event.get_id()


@pytest.mark.parametrize(
    ("content_type", "body", "data"),
    [
        ("text/plain; charset=us-ascii", "low tide", b"low tide"),
        ("text/plain; charset=utf-8", "Ebbe 🌊", "Ebbe 🌊".encode()),
        ("application/xml; charset=utf-8", "<tide>low</tide>", b"<tide>low</tide>"),
        ("application/json; charset=utf-8", '"Ebbe 🌊"', "Ebbe 🌊"),
        ("application/json; charset=utf-8", '{"tide": "low"}\n', {"tide": "low"}),
        ("application/json; charset=utf-8", "[1, 2]", [1, 2]),
        ("application/vnd.example+json", "false", False),
        ("application/json", "", None),
    ],
)
@pytest.mark.parametrize("send", [binary, batch])
def test_data_may_have_any_media_type_and_only_json_is_parsed(send, content_type, body, data):
    (event,) = send(BASE | {"datacontenttype": content_type}, body)
    assert (event.get_data(), event.get_datacontenttype()) == (data, content_type)


@every_mode
def test_the_four_required_attributes_are_enough(send):
    (event,) = send({name: value for name, value in BASE.items() if name != "datacontenttype"}, "{}")
    assert (event.get_specversion(), event.get_id(), event.get_source()) == ("1.0", "1", "/test")


@every_mode
@pytest.mark.parametrize("source", ["//example.com/tides", "https://example.com/a?b", "urn:example:tide", "gauge-7"])
def test_a_source_is_any_uri_reference(send, source):
    assert send(BASE | {"source": source}, "{}")[0].get_source() == source


@every_mode
@pytest.mark.parametrize(
    "time", ["2026-01-01T00:00:00Z", "2026-01-01t00:00:00.000000000z", "2026-01-01T01:00:00+01:00"]
)
def test_a_time_is_any_form_of_rfc_3339(send, time):
    assert send(BASE | {"time": time}, "{}")[0].get_time() == datetime(2026, 1, 1, tzinfo=UTC)


@every_mode
def test_optional_attributes_and_extensions_are_kept_as_text(send):
    more = {"subject": "gauge", "dataschema": "https://example.com/tide", "harbour": "Kiel", "level2": '{"cm": 5}'}
    assert send(BASE | more, "{}")[0].get_attributes().items() >= more.items()


def test_in_json_an_extension_may_be_a_number_or_a_boolean_and_null_means_absent():
    more = {"level": 5, "rising": False}
    (event,) = structured(BASE | more | {"subject": None}, "{}")
    assert ({name: event.get_extension(name) for name in more}, event.get_subject()) == (more, None)


def test_a_batch_may_be_empty():
    assert events.from_http({"Content-Type": events.BATCH}, b"[]") == []
