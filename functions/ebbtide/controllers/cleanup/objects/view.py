"""An object of any kind, as cleanup reads it."""

from dataclasses import dataclass
from typing import Any

from ebbtide.common.times import parse_time
from ebbtide.kube.kinds import NAMESPACE, Kind
from ebbtide.kube.objects import Obj, dig
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.cleanup.expressions import CONTEXT, Expression
from ebbtide.resources.keep import is_kept


@dataclass(frozen=True)
class ObjectView(View):
    """A pass makes one for each object of a list, so it parses and stores nothing.

    An aggregated API may list objects that lack the usual metadata.
    """

    @property
    def uid(self) -> str:
        return self.raw["metadata"].get("uid") or ""

    @property
    def has_identity(self) -> bool:
        metadata = self.raw["metadata"]
        return bool(metadata.get("uid") and metadata.get("resourceVersion") and metadata.get("creationTimestamp"))

    @property
    def is_deleting(self) -> bool:
        return "deletionTimestamp" in self.raw["metadata"]

    @property
    def creation_timestamp(self) -> str:
        return str(self.raw["metadata"]["creationTimestamp"])

    @property
    def full_name(self) -> str:
        """Not a Ref, which refuses some names that an aggregated API may list. Those must be reported too."""
        metadata = self.raw["metadata"]
        return "/".join(filter(None, (self.kind.name, metadata.get("namespace"), metadata["name"])))

    @property
    def list_key(self) -> str:
        """Sorts as etcd does."""
        metadata = self.raw["metadata"]
        return f"{metadata.get('namespace', '')}/{metadata['name']}"

    @property
    def namespace_or_self(self) -> str:
        """What a policy's lists of namespaces go by. A Namespace counts as being in itself."""
        return self.raw["metadata"].get("namespace") or (self.name if self.kind == NAMESPACE else "")

    @property
    def phase(self) -> str | None:
        phase: str | None = dig(self.raw, "status", "phase")
        return phase

    @property
    def owner_uids(self) -> list[str]:
        return [owner["uid"] for owner in self._owners]

    @property
    def owner_names(self) -> list[str]:
        return [owner["name"] for owner in self._owners]

    @property
    def controller_uid(self) -> str | None:
        return next((owner["uid"] for owner in self._owners if owner.get("controller")), None)

    @property
    def main_owners(self) -> list[str]:
        """The controller, or else every owner. Such as `CronJob nightly`."""
        controllers = [owner for owner in self._owners if owner.get("controller")]
        return [f"{owner['kind']} {owner['name']}" for owner in controllers or self._owners]

    def kept_by(self, now: float) -> str | None:
        """The annotation that spares it. A time that cannot be read has not passed."""
        if "annotations" not in self.raw["metadata"]:
            return None
        if is_kept(self):
            return names.KEEP
        try:
            until = self.annotations.get(names.KEEP_UNTIL)
            return names.KEEP_UNTIL if until is not None and parse_time(until) > now else None
        except ValueError:
            return names.KEEP_UNTIL

    def has_owner_other_than(self, kind: Kind) -> bool:
        return not all(map(kind.is_named_by, self._owners))

    def evaluate(self, expression: Expression, context: Obj | None = None) -> Any:
        """`context` is what kube-janitor's rules know as `_context`. Raises Unanswerable."""
        return expression(self.raw if context is None else self.raw | {CONTEXT: context})

    @property
    def _owners(self) -> list[Obj]:
        return self.raw["metadata"].get("ownerReferences") or []
