"""Strategic merge, for the lists that occur in Workspaces and pods."""

from typing import Any

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj

# Not `ports`: one number may serve two protocols, and our pods have none to merge with.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "stacks": "name",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "hostAliases": "ip",
    "config": "key",
}
# Items that hold one of several alternatives, such as `value` or `valueFrom`; merging would give them two.
_REPLACED_WHOLE = {"env", "volumes", "config"}


def merge(base: Obj, patch: Obj, path: str = "") -> Obj:
    """Maps merge, null deletes, known lists merge by key, other lists are replaced, and `$patch` is obeyed."""
    result = {} if patch.get("$patch") == "replace" else dict(base)
    for key, value in patch.items():
        old, where = result.get(key), f"{path}.{key}".lstrip(".")
        if key == "$patch":
            continue
        if value is None or value == {"$patch": "delete"}:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merge(old if isinstance(old, dict) else {}, value, where)
        elif isinstance(value, list) and key in _MERGE_KEYS:
            result[key] = _merge_list(old if isinstance(old, list) else [], value, key, where)
        else:
            result[key] = value
    return result


def _merge_list(base: list[Obj], patch: list[Any], field: str, path: str) -> list[Obj]:
    key, replace = _MERGE_KEYS[field], {"$patch": "replace"}
    items = {} if replace in patch else {item[key]: item for item in base}
    for index, item in enumerate(patch):
        if item == replace:
            continue
        if not isinstance(item, dict) or not isinstance(item.get(key), str | int):
            raise BadInput(f"{path}[{index}].{key}: required")
        if item.get("$patch") == "delete":
            items.pop(item[key], None)
        elif field in _REPLACED_WHOLE:
            items[item[key]] = {name: value for name, value in item.items() if name != "$patch"}
        else:
            items[item[key]] = merge(items.get(item[key], {}), item, f"{path}[{index}]")
    return list(items.values())
