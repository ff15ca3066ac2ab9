"""Reading Kubernetes objects as plain JSON."""

import base64
import hashlib
import json
from typing import Any

Obj = dict[str, Any]


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None where the path ends early."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def annotation(obj: Obj | None, key: str) -> str | None:
    value: str | None = dig(obj, "metadata", "annotations", key)
    return value


def label(obj: Obj | None, key: str) -> str | None:
    value: str | None = dig(obj, "metadata", "labels", key)
    return value


def finalizers(obj: Obj | None) -> list[str]:
    return list(dig(obj, "metadata", "finalizers") or ())


def is_deleting(obj: Obj | None) -> bool:
    return dig(obj, "metadata", "deletionTimestamp") is not None


def is_observed(obj: Obj) -> bool:
    """Whether the status describes the present spec."""
    return bool(dig(obj, "status", "observedGeneration") == obj["metadata"].get("generation"))


def secret_data(secret: Obj) -> dict[str, bytes]:
    return {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}


def encode_data(data: dict[str, bytes]) -> dict[str, str]:
    return {key: base64.b64encode(value).decode() for key, value in data.items()}


def digest(*values: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:length]


def compact(**fields: Any) -> Obj:
    """The fields that have something to say."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
