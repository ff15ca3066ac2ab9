"""The annotation that spares an object from cleanup and from eviction."""

from ebbtide.kube.objects import Obj, annotation
from ebbtide.kube.view import View
from ebbtide.resources import names


def is_kept(obj: View | Obj | None) -> bool:  # HANDOVER: only a View, once scratch passes one.
    """Any value but `false` counts, an empty one too."""
    value = obj.annotations.get(names.KEEP) if isinstance(obj, View) else annotation(obj, names.KEEP)
    return value is not None and value.strip().lower() != "false"
