"""What the tree of a commit means for a Stack: that it needs no run, or that it cannot have one."""

import posixpath
from dataclasses import replace

from ebbtide.controllers.stack.decision import Decision, stalled
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.lifecycle import steps
from ebbtide.controllers.stack.observed import Observed
from ebbtide.git.globs import is_outside
from ebbtide.kube.objects import compact
from ebbtide.resources.stack.view import StackView


def take_commit(observed: Observed) -> StackView:
    """Its last run and its saved plan count for a new commit that touches nothing they used."""
    stack, desired, commit, files = observed.stack, observed.desired, observed.revision, observed.stack.files
    if not (files and observed.tree and isinstance(desired, Desired) and isinstance(commit, str)):
        return stack
    if stack.current_update or commit == files.commit or desired.globs != files.globs:
        return stack
    if observed.tree.digest(files.paths, files.globs) != files.digest:
        return stack
    moved, status = [replace(files, commit=commit).condition()], stack.status
    if (saved := stack.saved_plan) and saved.commit == files.commit:
        moved.append(replace(saved, commit=commit).condition())
    if (last := stack.last_update) and last.last_attempted_commit == files.commit and stack.is_unchanged_since(last):
        commits = compact(lastAttemptedCommit=commit, lastSuccessfulCommit=commit if stack.has_succeeded else None)
        status = status | {"lastUpdate": status["lastUpdate"] | commits}
    return stack.with_status(status).with_conditions(moved, observed.now)


def obstacle(observed: Observed, step: steps.Run) -> Decision | None:
    """A file that is not in the repository, or whose absence is not certain, is left to the agent."""
    tree, git = observed.tree, step.desired.git
    for file, annotation in step.desired.named_files.items():
        if (
            tree
            and git
            and not is_outside(path := posixpath.normpath(posixpath.join(git.dir, file)))
            and tree.lacks(path)
        ):
            from_root = f"; did you mean {posixpath.relpath(f'/{file}', f'/{git.dir}')}?" * (not tree.lacks(file))
            return stalled(
                "FileMissing", f"{annotation}: the repository has no file {path} at {step.revision[:12]}{from_root}"
            )
    return None
