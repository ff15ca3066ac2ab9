"""A write that the API server refuses once a later run has taken the Secret."""

from collections.abc import Mapping

from ebbtide.kube.objects import Obj, encode_data
from ebbtide.resources import names


def patch(holder: str, annotations: Mapping[str, str | None], data: dict[str, bytes] | None = None) -> list[Obj]:
    """A JSON patch. `data` replaces all that the Secret has, and None removes an annotation, which must exist."""
    operations: list[Obj] = [{"op": "test", "path": _path(names.HOLDER), "value": holder}]
    if data is not None:
        operations.append({"op": "add", "path": "/data", "value": encode_data(data)})
    return operations + [
        {"op": "remove", "path": _path(key)} if value is None else {"op": "add", "path": _path(key), "value": value}
        for key, value in annotations.items()
    ]


def _path(annotation: str) -> str:
    return f"/metadata/annotations/{annotation.replace('/', '~1')}"
