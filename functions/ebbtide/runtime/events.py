"""CloudEvents: reading them strictly, and writing them."""

import base64
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from cloudevents.core.exceptions import CloudEventValidationError
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent

from ebbtide.common.documents import located, parse_json
from ebbtide.common.errors import BadInput, TooLarge
from ebbtide.kube.objects import Obj, compact

__all__ = ["CloudEvent"]

STRUCTURED = "application/cloudevents+json"
BATCH = "application/cloudevents-batch+json"
_JSON = "application/json"
MAX_BATCH = 1000
MAX_ATTRIBUTE = 4096


def new(type_: str, data: Obj, *, subject: str = "", id_: str = "") -> CloudEvent:
    attributes = compact(id=id_ or str(uuid.uuid4()), source="/ebbtide", type=type_, subject=subject)
    return CloudEvent(attributes | {"datacontenttype": _JSON}, data)


def extended(event: CloudEvent, **attributes: object) -> CloudEvent:
    return CloudEvent(event.get_attributes() | compact(**attributes), event.get_data())


def to_json(event: CloudEvent) -> str:
    return JSONFormat().write(event).decode()


def from_http(headers: Mapping[str, str], body: bytes) -> list[CloudEvent]:
    """The content type picks the mode. The SDK's reader guesses it, and knows no batches."""
    headers = {name.lower(): value for name, value in headers.items()}
    content_type = headers.get("content-type")
    if _media_type(content_type) == BATCH:
        return _from_batch(parse_json(body))
    if _media_type(content_type) == STRUCTURED:
        return [from_document(parse_json(body))]
    attributes = {name[3:]: unquote(value.strip('"')) for name, value in headers.items() if name.startswith("ce-")}
    if not attributes:
        raise BadInput(f"not a CloudEvent: send ce-* headers, or the content type {STRUCTURED} or {BATCH}")
    return [_checked(attributes | compact(datacontenttype=content_type), _decode(body, content_type))]


def from_document(document: Any) -> CloudEvent:
    if not isinstance(document, dict):
        raise BadInput("an event must be an object with specversion, id, source and type")
    attributes = {str(name): value for name, value in document.items() if value is not None}
    data, encoded = attributes.pop("data", None), attributes.pop("data_base64", None)
    if encoded is not None:
        if data is not None:
            raise BadInput("an event cannot have both data and data_base64")
        try:
            raw = base64.b64decode(encoded, validate=True)
        except (ValueError, TypeError):
            raise BadInput("data_base64 is not base64") from None
        data = _decode(raw, str(attributes.get("datacontenttype", "")))
    return _checked(attributes, data)


def _from_batch(documents: Any) -> list[CloudEvent]:
    if not isinstance(documents, list):
        raise BadInput("a batch must be a JSON array")
    if len(documents) > MAX_BATCH:
        raise TooLarge(f"a batch may hold at most {MAX_BATCH} events")
    batch = []
    for number, document in enumerate(documents, start=1):
        with located(f"event {number}"):
            batch.append(from_document(document))
    return batch


def _checked(attributes: Obj, data: Any) -> CloudEvent:
    # The SDK would invent a missing id or specversion.
    if absent := [name for name in ("specversion", "id", "source", "type") if attributes.get(name) in (None, "")]:
        raise BadInput(f"the event has no {', '.join(absent)}")
    for name, value in attributes.items():
        if not isinstance(value, str | int | float) or len(str(value)) > MAX_ATTRIBUTE:
            raise BadInput(f"the attribute {name[:40]!r} must be a plain value of at most {MAX_ATTRIBUTE} characters")
    attributes["specversion"] = str(attributes["specversion"])  # YAML reads an unquoted 1.0 as a number.
    type_ = str(attributes.get("datacontenttype", _JSON))
    if not (isinstance(data, str | bytes | None) or JSONFormat.JSON_CONTENT_TYPE_PATTERN.match(type_)):
        attributes["datacontenttype"] = _JSON  # Under any other spelling, the SDK would store the data as its repr.
    try:
        if "time" in attributes:
            attributes["time"] = datetime.fromisoformat(str(attributes["time"]).upper())
        return CloudEvent(attributes, data)
    except CloudEventValidationError as error:
        raise BadInput("; ".join(str(problems[0]) for problems in error.errors.values() if problems)[:500]) from None
    except ValueError:
        raise BadInput("the event's time is not an RFC 3339 timestamp") from None


def _decode(data: bytes, content_type: str | None) -> Any:
    if data and _media_type(content_type).endswith(("/json", "+json")):
        with located("the event's data"):
            return parse_json(data)
    return data or None


def _media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()
