"""The annotation that spares an object from cleanup and from eviction."""

from ebbtide.kube.objects import Obj, annotation
from ebbtide.resources import names


def is_kept(obj: Obj | None) -> bool:
    """Any value but `false` counts, an empty one too."""
    value = annotation(obj, names.KEEP)
    return value is not None and value.strip().lower() != "false"
