"""Which shard looks after an object. That only divides the work: it is as safe for two to do it as for one."""

from ebbtide.kube.cache import Cache
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import NAMESPACE, Kind, Ref, is_name
from ebbtide.kube.objects import Obj, label
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.resources.stack.update_names import stack_of_update
from ebbtide.runtime.settings import DEFAULT_SHARD

#: Those whose labels decide.
KINDS = (STACK, NAMESPACE)


class Shard:
    def __init__(self, name: str | None, kube: Kube, cache: Cache) -> None:
        """With no name, it has everything. It reads each label once, so make a new one for each piece of work."""
        self._name, self._kube, self._cache = name, kube, cache
        self._labels: dict[Ref, str | None] = {}

    def note(self, kind: Kind, obj: Obj) -> None:
        """Saves reading an object that is at hand."""
        if self._name and kind in KINDS:
            self._labels[kind.ref_to(obj)] = label(obj, names.SHARD)

    def has(self, kind: Kind | None, namespace: str, name: str) -> bool:
        """An object goes with its Stack, or else with its namespace."""
        if self._name is None or not namespace:
            return self._name in (None, DEFAULT_SHARD)
        stack = name if kind in (STACK, WORKSPACE) else stack_of_update(name) if kind in (UPDATE, STACK_PLAN) else None
        own = self._label_of(STACK.ref(namespace, stack)) if stack and is_name(stack) else None
        return self._name == (own or self._label_of(NAMESPACE.ref("", namespace)) or DEFAULT_SHARD)

    def _label_of(self, ref: Ref) -> str | None:
        if ref not in self._labels:
            store = self._cache.covering(ref)
            found = store.get((ref.namespace, ref.name)) if store else self._kube.get(ref)
            self._labels[ref] = label(found, names.SHARD)
        return self._labels[ref]
