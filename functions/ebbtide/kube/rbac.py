"""The rules of a Role or ClusterRole."""

from collections.abc import Sequence

from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, compact

#: All that keeping a child takes. A server-side apply is a patch, and a create if the child is new.
MANAGE = ("get", "create", "patch", "delete")
WATCH = ("get", "list", "watch")


def allow(kind: Kind, *verbs: str, part: str = "", names: Sequence[str] = ()) -> Obj:
    """`part` is a subresource, such as `status`. Without `names`, the rule covers every object of the kind."""
    resource = f"{kind.plural}/{part}" if part else kind.plural
    return {"apiGroups": [kind.group], "resources": [resource], "verbs": list(verbs)} | compact(resourceNames=[*names])
