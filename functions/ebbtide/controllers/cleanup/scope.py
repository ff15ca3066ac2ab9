"""One list that a sweep goes through."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ebbtide.kube.client import PAGE_SIZE, Kube
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.schema import ANY_NAMESPACE

_IN_METADATA_LISTS = {"apiVersion", "kind", "metadata"}


@dataclass(frozen=True)
class Scope:
    kind: Kind
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    #: The top-level fields that are needed of each object.
    reads: frozenset[str] = frozenset()
    page_size: int = PAGE_SIZE

    @property
    def key(self) -> str:
        return "/".join(filter(None, (f"{self.kind.plural}.{self.kind.group}".rstrip("."), self.namespace)))

    def within(self, namespaces: Collection[str]) -> list["Scope"]:
        """Namespaces that are named are listed one by one, which takes rights in those alone."""
        if ANY_NAMESPACE in namespaces or not self.kind.namespaced:
            return [self]
        return [replace(self, namespace=namespace) for namespace in set(namespaces)]

    def page(self, kube: Kube, token: str, *, cached: bool = False) -> tuple[list[Obj], str]:
        page = kube.page(
            self.kind,
            self.namespace,
            labels=self.labels,
            fields=self.fields,
            token=token,
            limit=self.page_size,
            metadata_only=self.reads <= _IN_METADATA_LISTS,
            cached=cached,
        )
        items = page["items"] or []
        for item in items:  # Lists leave these out, or give those of their own form.
            item["apiVersion"], item["kind"] = self.kind.api_version, self.kind.name
        return items, page["metadata"].get("continue", "")

    def items(self, kube: Kube) -> Iterator[Obj]:
        """From one snapshot. A token that expires on the way is an error, as a gap would look like absence."""
        items, token = self.page(kube, "")
        yield from items
        while token:
            items, token = self.page(kube, token)
            yield from items
