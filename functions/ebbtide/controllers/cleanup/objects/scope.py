"""One list that a pass goes through."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ebbtide.kube.kinds import Kind
from ebbtide.resources.cleanup.patterns import is_pattern

_IN_METADATA_LISTS = {"apiVersion", "kind", "metadata"}


@dataclass(frozen=True)
class Scope:
    kind: Kind
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    #: The top-level fields that are needed of each object.
    reads: frozenset[str] = frozenset()
    #: With None, the client's usual one.
    page_size: int | None = None

    @property
    def key(self) -> str:
        return "/".join(filter(None, (f"{self.kind.plural}.{self.kind.group}".rstrip("."), self.namespace)))

    @property
    def needs_only_metadata(self) -> bool:
        return self.reads <= _IN_METADATA_LISTS

    def within(self, namespaces: Collection[str]) -> list["Scope"]:
        """Namespaces that are named are listed one by one, which takes rights in those alone."""
        if any(map(is_pattern, namespaces)) or not self.kind.namespaced:
            return [self]
        return [replace(self, namespace=namespace) for namespace in set(namespaces)]
