"""The revision that a Stack's source is at now."""

import json
from contextlib import suppress
from typing import NamedTuple

from ebbtide.api import names, programs
from ebbtide.api.kinds import PROGRAM
from ebbtide.api.objects import Obj, annotation, dig, digest
from ebbtide.api.sources import is_commit
from ebbtide.api.stack import SourceRef
from ebbtide.api.workspace import GitSource
from ebbtide.concerns.stack.wish import Origin, request_of
from ebbtide.runtime.discovery import UnknownKind, find_kind
from ebbtide.runtime.function import Context
from ebbtide.runtime.git.credentials import Credentials, SourceError, read_credentials
from ebbtide.runtime.kube import ApiError

_NOTE_FORMAT = 1


class Found(NamedTuple):
    revision: str | SourceError
    #: For a source that is not git: the URL and digest that a Workspace needs.
    artifact: Obj | None = None


class Finder:
    """Asks each question once. Stacks share the answer of a git server only if their credentials are equal."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._found: dict[tuple[str, Origin], Found] = {}
        self._commits: dict[tuple[str, str, Credentials], str | SourceError] = {}

    def find(self, namespace: str, origin: Origin) -> Found:
        if (namespace, origin) not in self._found:
            try:
                if isinstance(origin, GitSource):
                    found = Found(self._commit(namespace, origin))
                else:
                    found = self._published(namespace, origin)
            except SourceError as error:
                found = Found(error)
            self._found[namespace, origin] = found
        return self._found[namespace, origin]

    def _commit(self, namespace: str, git: GitSource) -> str | SourceError:
        from ebbtide.runtime.git.remote import Remote  # Slow to import, and a pinned commit does not need it.

        auth = git.auth.model_dump(by_alias=True) if git.auth else None
        credentials, ref = read_credentials(self._context.kube, namespace, auth), git.ref or "HEAD"
        if (question := (git.url, ref, credentials)) not in self._commits:
            try:
                self._commits[question] = Remote(git.url, credentials, self._context.settings.git_timeout).resolve(ref)
            except SourceError as error:
                self._commits[question] = error
        return self._commits[question]

    def _published(self, namespace: str, ref: SourceRef) -> Found:
        kube, named = self._context.kube, f"the {ref.kind} {ref.name}"
        try:
            kind = PROGRAM if ref.is_program else find_kind(kube, ref.api_version, ref.kind)
            source = kube.get(kind.ref(namespace, ref.name))
        except (UnknownKind, ApiError) as error:
            if isinstance(error, ApiError) and error.code not in (403, 404):
                raise
            raise SourceError(f"cannot read {named}: {error}") from None
        if source is None:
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
