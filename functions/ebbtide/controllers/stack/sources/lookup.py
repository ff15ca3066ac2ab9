"""Asks a git server or the cluster for the revision that a source is at now."""

from typing import NamedTuple

from ebbtide import takeover
from ebbtide.controllers.stack.desired import Origin
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.sources.revisions import Revision, Unavailable
from ebbtide.controllers.stack.sources.view import PublishedView
from ebbtide.git.credentials import Credentials, SourceError, read_credentials
from ebbtide.git.urls import is_commit
from ebbtide.kube.client import Kube
from ebbtide.kube.discovery import UnknownKind, find_kind
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.resources.kinds import PROGRAM
from ebbtide.resources.stack.schema import SourceRef
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime.controller import Context


class Found(NamedTuple):
    revision: Revision
    #: For a source that is not git: the URL and digest that a Workspace needs.
    artifact: Obj | None = None
    tag: str = ""


def credentials_for(kube: Kube, namespace: str, git: GitSource) -> Credentials:
    return read_credentials(kube, namespace, git.auth.model_dump(by_alias=True) if git.auth else None)


class Finder:
    """Asks each question once. Stacks share the answer of a git server only if their credentials are equal."""

    def __init__(self, context: Context[StackSettings]) -> None:
        self._context = context
        self._found: dict[tuple[str, Origin], Found] = {}
        self._answers: dict[tuple[str, str, Credentials], Found] = {}

    def find(self, stack: StackView, origin: Origin) -> Found:
        if (key := (namespace := stack.namespace, origin)) not in self._found:
            try:
                self._found[key] = (
                    self._commit(namespace, origin)
                    if isinstance(origin, GitSource)
                    else self._published(namespace, origin)
                )
            except SourceError as error:
                self._found[key] = Found(Unavailable(str(error)))
            except (UnknownKind, ApiError) as error:
                if isinstance(error, ApiError) and error.code not in (403, 404):
                    raise
                self._found[key] = Found(Unavailable(f"cannot read the source or its credentials: {error}"))
        found = self._found[key]
        return Found(found.tag) if takeover.ran_tag(stack, found.tag) else found

    def _commit(self, namespace: str, git: GitSource) -> Found:
        from ebbtide.git.remote import Remote  # Slow to import, and a pinned commit does not need it.

        credentials, ref = credentials_for(self._context.kube, namespace, git), git.ref or "HEAD"
        if is_commit(ref):
            return Found(ref)
        if (question := (git.url, ref, credentials)) not in self._answers:
            try:
                commit, tag = Remote(git.url, credentials, self._context.settings.git_timeout).look_up(ref)
                self._answers[question] = Found(commit, tag=tag)
            except SourceError as error:
                self._answers[question] = Found(Unavailable(str(error)))
        return self._answers[question]

    def _published(self, namespace: str, ref: SourceRef) -> Found:
        kube, named = self._context.kube, f"the {ref.kind} {ref.name}"
        kind = PROGRAM if ref.is_program else find_kind(kube, ref.api_version, ref.kind)
        if (source := kube.get(kind.ref(namespace, ref.name))) is None:
            raise SourceError(f"{named} does not exist")
        if (published := PublishedView(source, kind).published) is None:
            raise SourceError(f"{named} has no artifact with a revision, a URL and a digest yet")
        return Found(*published)
