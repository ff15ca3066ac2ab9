"""What a deleted Stack's destroy runs from."""

from ebbtide.controllers.stack import schedule
from ebbtide.controllers.stack.observe import Seen
from ebbtide.controllers.stack.wish import Wish, is_for_present_spec, last_update
from ebbtide.git.credentials import SourceError
from ebbtide.git.urls import is_commit
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources.update import runs


def source(seen: Seen, wish: Wish) -> tuple[str, Obj] | SourceError:
    """The revision and the Workspace.

    Pulumi can destroy from its state alone. That is the second choice, since the project's files may name the backend.
    """
    revision, last = _revision(seen, wish), last_update(seen.stack)
    project = None if wish.spec.run_program else dig(seen.stack, "status", "projectInfo")
    not_fetched = schedule.failure_reason(seen.stack) == runs.SOURCE_UNAVAILABLE and is_for_present_spec(
        seen.stack, last
    )
    if last and project and (isinstance(revision, SourceError) or not_fetched):
        return last.last_attempted_commit, _for_existing_stack(wish.workspace_without_source(project), seen.stack)
    if isinstance(revision, SourceError):
        return SourceError(f"{revision}. The destroy needs the source, so restore it")
    return revision, _for_existing_stack(wish.workspace_at(revision, seen.artifact), seen.stack)


def _for_existing_stack(workspace: Obj, stack: Obj) -> Obj:
    """Once Pulumi has run, a missing stack means a wrong or lost backend. The destroy of a new one would succeed."""
    if not dig(stack, "status", "projectInfo"):
        return workspace
    stacks = workspace["spec"].get("stacks") or [{"name": stack["spec"]["stack"]}]
    return workspace | {"spec": workspace["spec"] | {"stacks": [each | {"create": False} for each in stacks]}}


def _revision(seen: Seen, wish: Wish) -> str | SourceError:
    """The commit that made the resources: the branch may be gone, or may have lost the project with the Stack."""
    last = last_update(seen.stack)
    if last is None or not is_commit(last.last_attempted_commit) or not wish.follows_branch:
        return seen.revision
    if last.type != "destroy":
        return last.last_successful_commit if is_commit(last.last_successful_commit) else last.last_attempted_commit
    asked_again = not is_for_present_spec(seen.stack, last)
    return seen.revision if asked_again and isinstance(seen.revision, str) else last.last_attempted_commit
