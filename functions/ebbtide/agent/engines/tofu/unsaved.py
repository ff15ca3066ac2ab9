"""When the backend fails during a run, OpenTofu leaves the new state on disk. Nothing runs until it is stored."""

from collections.abc import Callable
from pathlib import Path

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.run.failure import RunFailed
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.objects import digest
from ebbtide.resources.update import runs

#: Stores a state file in the stack's backend, unless that has a newer or an unrelated state.
Push = Callable[[Path], None]


def store_left_over(job: Job, push: Push) -> None:
    """What an earlier run could not store."""
    if job.spec.state_of:  # That is for the Stack's own runs.
        return
    errored, ours, topic = _places(job)
    for left in (job.pod_state.remembered(topic), ours):  # The project's folder may have changed since, or the pod.
        if left and left.exists():
            _store(left, push)
    if errored.exists():
        job.pod_state.remember(f"unsaved-{digest(str(errored))}", errored)
        raise RunFailed(
            runs.STATE_NOT_SAVED,
            f"It is not known whose state the pod's file {errored} is. Store it with `tofu state push` if it is "
            "needed, then remove it from the pod and from the source.",
        )


def rescue(job: Job, push: Push) -> None:
    """What this run could not store."""
    errored, ours, topic = _places(job)
    if errored.exists():
        job.pod_state.remember(topic, ours)
        _store(errored.rename(ours), push)


def _places(job: Job) -> tuple[Path, Path, str]:
    """The file is renamed after its stack, since an empty backend would accept that of any other."""
    errored, state = job.project / "errored.tfstate", job.cluster_state.ref.name
    return errored, errored.with_name(f"errored.{digest(state, length=8)}.tfstate"), f"unsaved-{state}"


def _store(file: Path, push: Push) -> None:
    try:
        push(file)
    except EbbtideError as error:
        message = f"The newest state is only in the pod's file {file}; do not delete the pod. {str(error)[:1000]}"
        raise RunFailed(runs.STATE_NOT_SAVED, message) from None
    file.unlink()
