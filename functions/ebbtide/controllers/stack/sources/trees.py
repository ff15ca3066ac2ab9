"""The tree of a commit, fetched once for all the Stacks that one process serves."""

import threading

from cachetools import TTLCache, cached

from ebbtide.common import logs
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.sources.lookup import credentials_for
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.tree import Tree
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime.controller import Context

_CACHE_BYTES = 32 * 2**20
_CACHE_SECONDS = 600
_Fetched = tuple[bytes, dict[bytes, bytes]]


def read(context: Context[StackSettings], namespace: str, git: GitSource, commit: str) -> Tree | None:
    """None if it cannot be had. Stacks share one only if their credentials are equal."""
    try:
        credentials = credentials_for(context.kube, namespace, git)
    except SourceError:
        return None
    root, trees = _fetch(git.url, commit, credentials, context.settings.git_timeout)
    return Tree(root, trees.__getitem__) if trees else None


def _size(fetched: _Fetched) -> int:
    return 1000 + sum(len(tree) + 200 for tree in fetched[1].values())


@cached(TTLCache(_CACHE_BYTES, _CACHE_SECONDS, getsizeof=_size), condition=threading.Condition())
def _fetch(url: str, commit: str, credentials: Credentials, timeout: float) -> _Fetched:
    """A failure is kept too, or each Stack would wait for it in turn."""
    from ebbtide.git.remote import Remote  # Slow to import, and most Stacks never need it.

    try:
        return Remote(url, credentials, timeout).fetch_trees(commit)
    except SourceError as error:
        logs.failure("cannot tell what a commit touches, so its Stacks run", error, commit=commit)
        return b"", {}
