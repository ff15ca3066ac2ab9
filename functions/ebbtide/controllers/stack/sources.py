"""The revision that a Stack's source is at now."""

import json
from contextlib import suppress
from typing import NamedTuple

from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.wish import Origin, is_for_present_spec, last_update, request_of
from ebbtide.git.credentials import Credentials, SourceError, read_credentials
from ebbtide.git.urls import is_commit
from ebbtide.kube.discovery import UnknownKind, find_kind
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, annotation, dig, digest
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM
from ebbtide.resources.program import programs
from ebbtide.resources.stack.schema import SourceRef
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime.controller import Context

_NOTE_FORMAT = 1


class Found(NamedTuple):
    revision: str | SourceError
    #: For a source that is not git: the URL and digest that a Workspace needs.
    artifact: Obj | None = None
    tag: str = ""


class Finder:
    """Asks each question once. Stacks share the answer of a git server only if their credentials are equal."""

    def __init__(self, context: Context[StackSettings]) -> None:
        self._context = context
        self._found: dict[tuple[str, Origin], Found] = {}
        self._answers: dict[tuple[str, str, Credentials], Found] = {}

    def find(self, stack: Obj, origin: Origin) -> Found:
        if (key := (namespace := stack["metadata"]["namespace"], origin)) not in self._found:
            try:
                self._found[key] = (
                    self._commit(namespace, origin)
                    if isinstance(origin, GitSource)
                    else self._published(namespace, origin)
                )
            except SourceError as error:
                self._found[key] = Found(error)
            except (UnknownKind, ApiError) as error:
                if isinstance(error, ApiError) and error.code not in (403, 404):
                    raise
                self._found[key] = Found(SourceError(f"cannot read the source or its credentials: {error}"))
        found, last = self._found[key], last_update(stack)
        # The operator records an annotated tag's own id, and a Stack that is in sync with that must not run again.
        as_recorded = last and is_for_present_spec(stack, last) and last.last_attempted_commit == found.tag
        return Found(found.tag) if as_recorded and found.tag else found

    def _commit(self, namespace: str, git: GitSource) -> Found:
        from ebbtide.git.remote import Remote  # Slow to import, and a pinned commit does not need it.

        auth = git.auth.model_dump(by_alias=True) if git.auth else None
        credentials, ref = read_credentials(self._context.kube, namespace, auth), git.ref or "HEAD"
        if (question := (git.url, ref, credentials)) not in self._answers:
            try:
                commit, tag = Remote(git.url, credentials, self._context.settings.git_timeout).look_up(ref)
                self._answers[question] = Found(commit, tag=tag)
            except SourceError as error:
                self._answers[question] = Found(error)
        return self._answers[question]

    def _published(self, namespace: str, ref: SourceRef) -> Found:
        kube, named = self._context.kube, f"the {ref.kind} {ref.name}"
        kind = PROGRAM if ref.is_program else find_kind(kube, ref.api_version, ref.kind)
        if (source := kube.get(kind.ref(namespace, ref.name))) is None:
            raise SourceError(f"{named} does not exist")
        if ref.is_program:
            return Found(programs.revision_of(source), programs.as_source(source))
        revision, url, checksum = (dig(source, "status", "artifact", key) for key in ("revision", "url", "digest"))
        if not all(value and isinstance(value, str) for value in (revision, url, checksum)):
            raise SourceError(f"{named} has no artifact with a revision, a URL and a digest yet")
        return Found(revision, {"url": url, "digest": checksum})


def note(stack: Obj, revision: str | SourceError) -> str:
    """The outcome of a look-up, to be kept on the Stack. A new spec or request voids it."""
    outcome = {"error": str(revision)[:1000]} if isinstance(revision, SourceError) else {"commit": revision}
    return json.dumps({"format": _NOTE_FORMAT, "for": _occasion(stack)} | outcome)


def noted(stack: Obj) -> str | SourceError | None:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        said = json.loads(annotation(stack, names.REVISION) or "")
        if (said["format"], said["for"]) == (_NOTE_FORMAT, _occasion(stack)):
            if "error" in said:
                return SourceError(said["error"])
            return str(said["commit"]) if is_commit(said["commit"]) else None
    return None


def _occasion(stack: Obj) -> str:
    return digest(stack["metadata"]["uid"], stack["metadata"]["generation"], request_of(stack))
