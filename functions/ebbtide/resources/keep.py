"""The annotation that spares an object from cleanup and from eviction."""

from ebbtide.kube.view import View
from ebbtide.resources import names


def is_kept(obj: View | None) -> bool:
    """Any value but `false` counts, an empty one too."""
    value = None if obj is None else obj.annotations.get(names.KEEP)
    return value is not None and value.strip().lower() != "false"
