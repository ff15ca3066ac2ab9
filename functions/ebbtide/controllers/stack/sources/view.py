"""A source that is an object in the cluster: a Program, or one of Flux's."""

from dataclasses import dataclass

from ebbtide.kube.objects import Obj, dig
from ebbtide.kube.view import View
from ebbtide.resources.kinds import PROGRAM
from ebbtide.resources.program import programs


@dataclass(frozen=True)
class PublishedView(View):
    @property
    def content(self) -> object:
        """Changes whenever a run would get other files."""
        return self.raw.get("program"), dig(self.status, "artifact", "revision")

    @property
    def published(self) -> tuple[str, Obj] | None:
        """Its revision, and the URL and digest that a Workspace needs."""
        if self.kind == PROGRAM:
            return programs.revision_of(self.raw), programs.as_source(self.raw)
        revision, url, checksum = (dig(self.status, "artifact", key) for key in ("revision", "url", "digest"))
        is_whole = all(value and isinstance(value, str) for value in (revision, url, checksum))
        return (revision, {"url": url, "digest": checksum}) if is_whole else None
